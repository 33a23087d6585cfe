import { Stack, Title } from "@mantine/core";
import { useDocumentTitle } from "@mantine/hooks";
import type { ReactNode } from "react";
import { Logo } from "@/shell/Logo";
import { Panel } from "@/ui/layout";

export function Card({ title, children }: { title: string; children: ReactNode }) {
  useDocumentTitle(`${title} · Sexton`);
  return (
    <Stack component="main" maw={400} mx="auto" px="md" pt="16vh">
      <Logo />
      <Panel>
        <Title>{title}</Title>
        {children}
      </Panel>
    </Stack>
  );
}
