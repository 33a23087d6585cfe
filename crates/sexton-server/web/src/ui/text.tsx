import { Anchor, Code, CopyButton, Button, Group, Text } from "@mantine/core";
import type { ReactNode } from "react";
import { Link } from "wouter";
import { sentence } from "@/lib/format";
import { showMoment } from "@/lib/time";
import classes from "./ui.module.css";

export function Quiet({ block, children }: { block?: boolean; children: ReactNode }) {
  return (
    <Text component={block ? "div" : "span"} size="xs" c="dimmed">
      {children}
    </Text>
  );
}

export function TextLink({
  to,
  strong,
  children,
}: {
  to: string;
  strong?: boolean;
  children: ReactNode;
}) {
  const look = strong ? { c: "inherit", fw: 560 } : { className: classes.link };
  return (
    <Anchor component={Link} href={to} {...look}>
      {children}
    </Anchor>
  );
}

/** A name, over a line about it. */
export function Titled({
  title,
  to,
  children,
}: {
  title: ReactNode;
  to?: string;
  children?: ReactNode;
}) {
  return (
    <div style={{ overflowWrap: "anywhere" }}>
      {to ? (
        <TextLink to={to} strong>
          {title}
        </TextLink>
      ) : (
        <Text span fw={560}>
          {title}
        </Text>
      )}
      <Quiet block>{children}</Quiet>
    </div>
  );
}

const INSTANT = /\d{4}-\d\d-\d\dT[\d:.]+(?:Z|[+-]\d\d:\d\d)/g;
const readable = (instant: string) => (Date.parse(instant) ? showMoment(instant) : instant);

/** One of the server's messages. Backticks mark names and values; instants show in the viewer's zone. */
export function Message({ children, title }: { children: string; title?: boolean }) {
  // A title may start with a name, whose letter case matters.
  return (title ? children : sentence(children))
    .split(/`([^`]*)`/)
    .map((part, index) =>
      index % 2 ? <Code key={index}>{part}</Code> : part.replace(INSTANT, readable),
    );
}

export function TextBlock({ text }: { text: string }) {
  return (
    <pre className={classes.text} tabIndex={0}>
      {text}
    </pre>
  );
}

export function Copyable({ text }: { text: string }) {
  return (
    <Group gap="xs" wrap="nowrap">
      <Code flex={1} p="xs" style={{ overflowWrap: "anywhere", userSelect: "all" }}>
        {text}
      </Code>
      {/* Browsers keep the clipboard from pages that are not served securely. */}
      {isSecureContext && (
        <CopyButton value={text}>
          {({ copied, copy }) => (
            <Button variant="default" size="xs" flex="none" onClick={copy}>
              {copied ? "Copied" : "Copy"}
            </Button>
          )}
        </CopyButton>
      )}
    </Group>
  );
}

export function DownloadLink({
  href,
  file,
  children,
}: {
  href: string;
  file: string;
  children: ReactNode;
}) {
  return (
    <Anchor href={href} download={file} fz="xs">
      {children}
    </Anchor>
  );
}
