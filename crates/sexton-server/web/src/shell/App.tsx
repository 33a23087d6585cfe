import { lazy, Suspense } from "react";
import { Redirect, Route, Switch, useLocation } from "wouter";
import { ApiError } from "@/api/client";
import { useGet } from "@/api/hooks";
import { Me } from "@/api/session";
import { Page } from "@/ui/layout";
import { Loaded, Loading } from "@/ui/states";
import { TextLink } from "@/ui/text";
import { Crash } from "./Crash";
import { Shell } from "./Shell";

const SignIn = lazy(() => import("@/pages/session/SignIn"));
const Welcome = lazy(() => import("@/pages/session/Welcome"));

const PAGES = {
  "/": lazy(() => import("@/pages/schedules/Schedules")),
  "/timeline": lazy(() => import("@/pages/timeline/Timeline")),
  "/runs": lazy(() => import("@/pages/runs/Runs")),
  "/runs/:id": lazy(() => import("@/pages/run/Run")),
  "/workflows": lazy(() => import("@/pages/workflows/Workflows")),
  "/new-workflow": lazy(() => import("@/pages/workflows/NewWorkflow")),
  "/new-automation": lazy(() => import("@/pages/trigger-form/NewTrigger")),
  "/workflows/:name/triggers/:id": lazy(() => import("@/pages/trigger/Trigger")),
  "/workflows/:name/triggers/:id/edit": lazy(() => import("@/pages/trigger-form/EditTrigger")),
  "/workflows/:name/:tab?": lazy(() => import("@/pages/workflow/Workflow")),
  "/inbox": lazy(() => import("@/pages/inbox/Inbox")),
  "/settings/:tab?": lazy(() => import("@/pages/settings/Settings")),
};

export function App() {
  const [path] = useLocation();
  const me = useGet("/me");
  if (path === "/welcome")
    return (
      <Suspense>
        <Welcome />
      </Suspense>
    );
  // Signing in happens in place, so that the page that was asked for follows.
  if (me.error instanceof ApiError && me.error.status === 401)
    return (
      <Suspense>
        <SignIn />
      </Suspense>
    );
  return (
    <Loaded query={me}>
      {(me) => (
        <Me value={me}>
          <Shell>
            <Crash key={path}>
              <Suspense fallback={<Loading />}>
                <Switch>
                  {Object.entries(PAGES).map(([route, Component]) => (
                    <Route key={route} path={route}>
                      <Component />
                    </Route>
                  ))}
                  <Route path="/sign-in">
                    <Redirect to="/" replace />
                  </Route>
                  <Route>
                    <Page
                      title="There is no such page"
                      about={<TextLink to="/">Go to the schedules</TextLink>}
                    />
                  </Route>
                </Switch>
              </Suspense>
            </Crash>
          </Shell>
        </Me>
      )}
    </Loaded>
  );
}
