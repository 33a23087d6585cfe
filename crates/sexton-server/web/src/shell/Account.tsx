import { Menu, UnstyledButton, useMantineColorScheme } from "@mantine/core";
import { IconApi, IconCheck, IconKey, IconLogout, IconUserCircle } from "@tabler/icons-react";
import { use, useState } from "react";
import { api, API } from "@/api/client";
import { describeRights, Me } from "@/api/session";
import { useAction } from "@/api/useAction";
import { forgetUnsaved } from "@/form/unsaved";
import { BASE } from "@/lib/base";
import { deferred } from "@/ui/deferred";
import { Titled } from "@/ui/text";
import classes from "./shell.module.css";

const ChangePassword = deferred(() => import("@/pages/session/ChangePassword"), null);
const THEMES = [
  ["auto", "As the system"],
  ["light", "Light"],
  ["dark", "Dark"],
] as const;

export function Account() {
  const me = use(Me)!;
  const { colorScheme, setColorScheme } = useMantineColorScheme();
  const [changing, setChanging] = useState(false);
  const signOut = useAction(
    () => {
      // First, because the event stream may show the sign-in page before the reply arrives.
      forgetUnsaved();
      sessionStorage.clear();
      return api.DELETE("/session");
    },
    // A full page load clears everything that this person has seen or typed.
    { then: () => location.assign(`${BASE}/`) },
  );
  return (
    <>
      <Menu position="top-start" width={200}>
        <Menu.Target>
          <UnstyledButton className={classes.account}>
            <IconUserCircle size={18} aria-hidden />
            <Titled title={me.name}>
              {Object.keys(me.grants).length > 2 ? "Has roles in projects" : describeRights(me)}
            </Titled>
          </UnstyledButton>
        </Menu.Target>
        <Menu.Dropdown>
          <Menu.Label>Theme</Menu.Label>
          {THEMES.map(([scheme, label]) => (
            <Menu.Item
              key={scheme}
              onClick={() => setColorScheme(scheme)}
              leftSection={<IconCheck size={16} opacity={scheme === colorScheme ? 1 : 0} />}
            >
              {label}
            </Menu.Item>
          ))}
          <Menu.Divider />
          <Menu.Item component="a" href={`${API}/docs/`} leftSection={<IconApi size={16} />}>
            API reference
          </Menu.Item>
          {me.has_password && (
            <Menu.Item onClick={() => setChanging(true)} leftSection={<IconKey size={16} />}>
              Change password
            </Menu.Item>
          )}
          <Menu.Item onClick={() => signOut.mutate()} leftSection={<IconLogout size={16} />}>
            Sign out
          </Menu.Item>
        </Menu.Dropdown>
      </Menu>
      {changing && <ChangePassword onClose={() => setChanging(false)} />}
    </>
  );
}
