import { ActionIcon, Button, Group, Text, type ButtonProps } from "@mantine/core";
import { IconTrash, type Icon } from "@tabler/icons-react";
import { useState, type ReactNode, type Ref } from "react";
import { navigate } from "@/lib/base";
import { useCan } from "@/api/session";
import type { Role } from "@/api/types";
import { useAction, type ActionOptions } from "@/api/useAction";
import { steady } from "./clicks";
import { Dialog } from "./Dialog";

export interface ControlProps {
  label: string;
  icon?: Icon;
  look?: "primary" | "default" | "small" | "icon";
  /** The least role that sees the control. */
  role?: Role;
  disabled?: boolean;
}

export function Control({
  label,
  icon: Icon,
  look = "default",
  role = "editor",
  ...rest
}: ControlProps & { onClick: () => void; loading?: boolean; ref?: Ref<HTMLButtonElement> }) {
  if (!useCan(role)) return null;
  const icon = Icon && <Icon size={16} aria-hidden />;
  if (look === "icon") {
    return (
      <ActionIcon
        variant="subtle"
        color="gray"
        c="dimmed"
        aria-label={label}
        data-tip={label}
        {...rest}
      >
        {icon}
      </ActionIcon>
    );
  }
  return (
    <Button
      variant={look === "primary" ? "filled" : "default"}
      size={look === "small" ? "xs" : "sm"}
      leftSection={icon}
      {...rest}
    >
      {label}
    </Button>
  );
}

export function GoButton({ to, ...control }: ControlProps & { to: string }) {
  return <Control {...control} onClick={() => navigate(to)} />;
}

interface ActionProps<T> extends ControlProps, ActionOptions<T> {
  run: () => Promise<T>;
  /** Asks for confirmation before acting. */
  confirm?: { question: string; body: ReactNode; danger?: boolean };
}

/**
 * A button that sends one request. With `confirm`, its dialog keeps the props that it was opened
 * with, so it does what it showed, whatever changes behind it.
 */
export function ActionButton<T>(props: ActionProps<T>) {
  const { run, confirm, done, then, ...control } = props;
  const [asked, setAsked] = useState<ActionProps<T>>();
  const action = useAction(run, { done, then });
  return (
    <>
      <Control
        {...control}
        data-acts
        ref={confirm ? undefined : steady}
        loading={action.isPending}
        onClick={confirm ? () => setAsked(props) : () => action.mutate()}
      />
      {asked && <ConfirmDialog {...asked} onClose={() => setAsked(undefined)} />}
    </>
  );
}

export function ConfirmDialog<T>(props: ActionProps<T> & { onClose: () => void }) {
  const { label, run, confirm, done, then, onClose } = props;
  const action = useAction(run, { done, then });
  return (
    <Dialog onClose={onClose} title={confirm?.question}>
      <Text component="div">{confirm?.body}</Text>
      <ConfirmButtons onClose={onClose}>
        <ConfirmButton
          color={confirm?.danger ? "red" : undefined}
          loading={action.isPending}
          onClick={() => action.mutate(undefined, { onSettled: onClose })}
        >
          {label}
        </ConfirmButton>
      </ConfirmButtons>
    </Dialog>
  );
}

/** The last row of a dialog that asks before it acts. The focus starts on the harmless choice. */
export function ConfirmButtons({
  onClose,
  children,
}: {
  onClose: () => void;
  children: ReactNode;
}) {
  return (
    <Group justify="end" gap="xs" mt="lg">
      <Button variant="default" onClick={onClose} data-autofocus>
        Go back
      </Button>
      {children}
    </Group>
  );
}

export function ConfirmButton(props: ButtonProps & { onClick: () => void }) {
  return <Button data-acts {...props} />;
}

export function DeleteButton<T>({
  what,
  children,
  ...rest
}: Omit<ActionProps<T>, "label"> & { what: string; children: ReactNode }) {
  return (
    <ActionButton
      label="Delete"
      icon={IconTrash}
      look="icon"
      done={`Deleted ${what}`}
      confirm={{ question: `Delete ${what}?`, body: children, danger: true }}
      {...rest}
    />
  );
}
