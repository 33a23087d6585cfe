import { useEffect } from "react";
import { matchRoute, Redirect, Route, Switch, useLocation, useRouter } from "wouter";
import { ApiError } from "@/api/client";
import { useGet } from "@/api/hooks";
import { Me } from "@/api/session";
import { deferred } from "@/ui/deferred";
import { Page } from "@/ui/layout";
import { Loaded } from "@/ui/states";
import { TextLink } from "@/ui/text";
import { Crash } from "./Crash";
import { Shell } from "./Shell";

const SignIn = deferred(() => import("@/pages/session/SignIn"), null);
const Welcome = deferred(() => import("@/pages/session/Welcome"), null);

const PAGES = {
  "/": deferred(() => import("@/pages/schedules/Schedules")),
  "/timeline": deferred(() => import("@/pages/timeline/Timeline")),
  "/plan": deferred(() => import("@/pages/plan/Plan")),
  "/runs": deferred(() => import("@/pages/runs/Runs")),
  "/runs/:id": deferred(() => import("@/pages/run/Run")),
  "/workflows": deferred(() => import("@/pages/workflows/Workflows")),
  "/new-workflow": deferred(() => import("@/pages/workflows/NewWorkflow")),
  "/new-automation": deferred(() => import("@/pages/trigger-form/NewTrigger")),
  "/workflows/:name/triggers/:id": deferred(() => import("@/pages/trigger/Trigger")),
  "/workflows/:name/triggers/:id/edit": deferred(() => import("@/pages/trigger-form/EditTrigger")),
  "/workflows/:name/:tab?": deferred(() => import("@/pages/workflow/Workflow")),
  "/inbox": deferred(() => import("@/pages/inbox/Inbox")),
  "/settings/:tab?": deferred(() => import("@/pages/settings/Settings")),
};

export function App() {
  const [path] = useLocation();
  const me = useGet("/me");
  const { parser } = useRouter();
  // Fetch the page's script while `/me` loads. A failed fetch is reported when the page renders.
  useEffect(() => {
    const page = Object.entries(PAGES).find(([route]) => matchRoute(parser, route, path)[0]);
    page?.[1].preload().catch(() => {});
  }, [parser, path]);
  if (path === "/welcome") return <Welcome />;
  // The sign-in form is shown at the same URL, so that the requested page follows it.
  if (me.error instanceof ApiError && me.error.status === 401) return <SignIn />;
  return (
    <Loaded query={me}>
      {(me) => (
        <Me value={me}>
          <Shell>
            <Crash key={path}>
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
            </Crash>
          </Shell>
        </Me>
      )}
    </Loaded>
  );
}
