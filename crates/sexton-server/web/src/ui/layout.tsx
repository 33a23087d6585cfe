import { Box, Group, Stack, Text, Title } from "@mantine/core";
import { useDocumentTitle } from "@mantine/hooks";
import { IconAlertCircle, IconInfoCircle } from "@tabler/icons-react";
import { Fragment, useId, type ReactNode } from "react";
import { Link } from "wouter";
import type { Tone } from "./statuses";
import { Quiet } from "./text";
import classes from "./ui.module.css";

interface Heading {
  title: string;
  about?: ReactNode;
  actions?: ReactNode;
  children?: ReactNode;
}

export function Page({
  title,
  about,
  actions,
  badges,
  children,
}: Heading & { badges?: ReactNode }) {
  useDocumentTitle(`${title} · Sexton`);
  return (
    <Stack>
      <Group justify="space-between" align="start" gap="sm">
        <Box miw={0} flex="1 1 14rem">
          <Group gap="xs" mih={36}>
            <Title miw={0}>{title}</Title>
            {badges}
          </Group>
          {about && (
            <Text component="div" c="dimmed">
              {about}
            </Text>
          )}
        </Box>
        <Group gap="xs" className={classes.actions}>
          {actions}
        </Group>
      </Group>
      {children}
    </Stack>
  );
}

/** `flush` is for a table or a drawing, which reaches the panel's edges. */
export function Panel({
  title,
  about,
  actions,
  flush,
  children,
}: Partial<Heading> & { flush?: boolean }) {
  const id = useId();
  return (
    <section className={classes.panel} aria-labelledby={title && id}>
      {(title ?? actions) && (
        <Group justify="space-between" gap="xs" px="md" pt="sm" pb={flush ? "xs" : 0}>
          {title && (
            <Box flex="1 1 10rem">
              <Title order={2} id={id}>
                {title}
              </Title>
              {about && <Quiet block>{about}</Quiet>}
            </Box>
          )}
          <Group gap="xs" className={classes.actions}>
            {actions}
          </Group>
        </Group>
      )}
      {flush ? (
        children
      ) : (
        <Stack gap="sm" p="md" pt={title ? "sm" : "md"}>
          {children}
        </Stack>
      )}
    </section>
  );
}

export function Columns({
  aside,
  width = "23rem",
  children,
}: {
  aside: ReactNode;
  width?: string;
  children: ReactNode;
}) {
  return (
    <Box className={classes.columns} style={{ "--aside": width }}>
      <Stack>{children}</Stack>
      <Stack h="100%">{aside}</Stack>
    </Box>
  );
}

export function Notice({
  tone = "idle",
  actions,
  children,
}: {
  tone?: Tone;
  actions?: ReactNode;
  children: ReactNode;
}) {
  const Icon = tone === "bad" || tone === "warn" ? IconAlertCircle : IconInfoCircle;
  return (
    <div className={classes.notice} data-tone={tone} role={tone === "bad" ? "alert" : undefined}>
      <Icon size={18} aria-hidden />
      <div>{children}</div>
      {actions && <Group gap="xs">{actions}</Group>}
    </div>
  );
}

/** Names and their values. Those without a value are left out. */
export function Facts({ facts }: { facts: Record<string, ReactNode> }) {
  return (
    <dl className={classes.facts}>
      {Object.entries(facts)
        .filter(([, value]) => Boolean(value))
        .map(([name, value]) => (
          <Fragment key={name}>
            <dt>{name}</dt>
            <dd>{value}</dd>
          </Fragment>
        ))}
    </dl>
  );
}

export function LinkTabs({
  label,
  tabs,
  current,
  link,
}: {
  label: string;
  tabs: Record<string, { title: string }>;
  current: string;
  link: (tab: string) => string;
}) {
  return (
    <nav className={classes.tabs} aria-label={label}>
      {Object.entries(tabs).map(([tab, { title }]) => (
        <Link key={tab} href={link(tab)} aria-current={tab === current ? "page" : undefined}>
          {title}
        </Link>
      ))}
    </nav>
  );
}
