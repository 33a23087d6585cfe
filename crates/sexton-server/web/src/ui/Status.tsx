import { Group } from "@mantine/core";
import type { Icon } from "@tabler/icons-react";
import type { ReactNode } from "react";
import { words } from "@/lib/format";
import { STATUSES, toneOf, type AnyStatus, type Tone } from "./statuses";
import classes from "./ui.module.css";

export function Tag({
  tone = "idle",
  icon: Icon,
  children,
}: {
  tone?: Tone;
  icon?: Icon;
  children: ReactNode;
}) {
  return (
    <span className={classes.tag} data-tone={tone}>
      {Icon && <Icon size={14} aria-hidden />}
      {children}
    </span>
  );
}

export function Status({ status }: { status: AnyStatus }) {
  const [tone, icon] = STATUSES[status];
  return (
    <Tag tone={tone} icon={icon}>
      {words(status)}
    </Tag>
  );
}

export function Mark({ tone, tip }: { tone: Tone; tip?: string }) {
  return <span className={classes.mark} data-tone={tone} data-tip={tip} />;
}

/** How the latest runs ended, oldest first. */
export function Outcomes({ outcomes }: { outcomes: AnyStatus[] }) {
  const latest = outcomes.slice(-10);
  if (latest.length === 0) return null;
  return (
    <Group
      gap={4}
      wrap="nowrap"
      role="img"
      aria-label={`Latest runs: ${latest.map(words).join(", ")}`}
    >
      {latest.map((status, index) => (
        <Mark key={index} tone={toneOf(status)} tip={words(status)} />
      ))}
    </Group>
  );
}

export function Legend({ entries }: { entries: [label: string, sign: ReactNode][] }) {
  return (
    <Group gap="md" fz="xs" c="dimmed" style={{ rowGap: 4 }}>
      {entries.map(([label, sign]) => (
        <Group key={label} gap={6} wrap="nowrap">
          {sign}
          {label}
        </Group>
      ))}
    </Group>
  );
}
