import { Box, Burger, Group, Stack } from "@mantine/core";
import {
  IconActivity,
  IconCalendarTime,
  IconFlag,
  IconInbox,
  IconSettings,
  IconSitemap,
  IconTimelineEvent,
} from "@tabler/icons-react";
import { useEffect, useState, type ReactNode } from "react";
import { Link, useLocation } from "wouter";
import { useGet } from "@/api/hooks";
import { useLive } from "@/api/live";
import { compact } from "@/lib/format";
import { viewerZone } from "@/lib/time";
import { Notice } from "@/ui/layout";
import { Tag } from "@/ui/Status";
import { Quiet } from "@/ui/text";
import { Account } from "./Account";
import { Logo } from "./Logo";
import classes from "./shell.module.css";

const SECTIONS = [
  ["Schedules", "/", IconCalendarTime, /^\/$|^\/new-automation|^\/workflows\/.+\/triggers\//],
  ["Timeline", "/timeline", IconTimelineEvent, /^\/timeline/],
  ["Plan", "/plan", IconFlag, /^\/plan/],
  ["Runs", "/runs", IconActivity, /^\/runs/],
  ["Workflows", "/workflows", IconSitemap, /^\/(new-)?workflow/],
  ["Inbox", "/inbox", IconInbox, /^\/inbox/],
  ["Settings", "/settings", IconSettings, /^\/settings/],
] as const;

export function Shell({ children }: { children: ReactNode }) {
  const [path] = useLocation();
  const [menuOpen, setMenuOpen] = useState(false);
  const connected = useLive();
  const unread = useGet("/notifications/unread").data?.count ?? 0;
  const demo = useGet("/installation").data?.demo;
  const current = SECTIONS.find(([, , , paths]) => paths.test(path))?.[0];
  useEffect(() => void scrollTo(0, 0), [path]);

  return (
    <div className={classes.shell}>
      <a href="#main" className={classes.skip}>
        Skip to the content
      </a>
      <header className={classes.side} data-open={menuOpen || undefined}>
        <Group gap="xs" px={8} mih={36}>
          <Logo />
          {demo && (
            <span data-tip="This history is simulated, and is thrown away when the server stops.">
              <Tag tone="warn">Demo</Tag>
            </span>
          )}
          <Burger
            hiddenFrom="md"
            size="sm"
            ml="auto"
            aria-label="Menu"
            aria-expanded={menuOpen}
            opened={menuOpen}
            onClick={() => setMenuOpen(!menuOpen)}
          />
        </Group>
        <nav className={classes.menu} aria-label="Main">
          {SECTIONS.map(([title, to, Icon]) => (
            <Link
              key={to}
              href={to}
              aria-current={title === current ? "page" : undefined}
              onClick={() => setMenuOpen(false)}
            >
              <Icon size={18} aria-hidden />
              <Box flex={1}>{title}</Box>
              {to === "/inbox" && unread > 0 && <Tag tone="live">{compact(unread)} new</Tag>}
            </Link>
          ))}
          <Stack gap={4} mt="auto" pt="md">
            <Box px={10}>
              <Quiet>Times in {viewerZone.replaceAll("_", " ")}</Quiet>
            </Box>
            <Account />
          </Stack>
        </nav>
      </header>
      <Stack component="main" id="main" className={classes.main}>
        {!connected && (
          <Notice tone="warn">
            The server cannot be reached, so this page may be out of date. Trying again…
          </Notice>
        )}
        {children}
      </Stack>
    </div>
  );
}
