import { Box, Button, Skeleton, Stack, Text } from "@mantine/core";
import type { ReactNode } from "react";
import { ApiError } from "@/api/client";
import { range } from "@/lib/format";
import { Notice } from "./layout";
import { Message } from "./text";

export function Loading() {
  return (
    <Stack gap="sm" p="md" role="status" aria-label="Loading" aria-busy>
      {range(3).map((line) => (
        <Skeleton key={line} height={18} width={`${90 - line * 20}%`} />
      ))}
    </Stack>
  );
}

export function Empty({ title, children }: { title: string; children?: ReactNode }) {
  return (
    <Stack align="center" ta="center" gap={6} px="md" py={32}>
      <Text fw={560}>{title}</Text>
      {children && (
        <Text component="div" c="dimmed" maw="30rem">
          {children}
        </Text>
      )}
    </Stack>
  );
}

export interface Loadable<T> {
  data: T | undefined;
  error: Error | null;
  refetch: () => unknown;
}

/** Shows what a query has found, or that it is loading or has failed. */
export function Loaded<T>({
  query,
  children,
}: {
  query: Loadable<T>;
  children: (data: T) => ReactNode;
}) {
  const { data, error } = query;
  // A failed refresh leaves the page, and what is typed into it, in place.
  const gone = error instanceof ApiError && error.status === 404;
  if (data !== undefined && !gone) return children(data);
  if (!error) return <Loading />;
  return (
    <Box p="md">
      <Notice
        tone="bad"
        actions={
          <Button size="xs" variant="default" onClick={() => void query.refetch()}>
            Try again
          </Button>
        }
      >
        <Message>{error.message}</Message>
      </Notice>
    </Box>
  );
}

export interface Paged {
  hasNextPage?: boolean;
  isFetchingNextPage?: boolean;
  fetchNextPage?: () => unknown;
}

export function ShowMore({ query }: { query: Paged }) {
  if (!query.hasNextPage) return null;
  return (
    <Button
      variant="subtle"
      fullWidth
      radius={0}
      loading={query.isFetchingNextPage}
      onClick={() => void query.fetchNextPage?.()}
    >
      Show more
    </Button>
  );
}
