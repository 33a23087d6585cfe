import { notifications } from "@mantine/notifications";
import { useMutation } from "@tanstack/react-query";
import { useRef } from "react";
import { sentence } from "@/lib/format";
import { ApiError, queries } from "./client";

export interface ActionOptions<T> {
  /** The message to show when the action has succeeded. */
  done?: string | ((result: T) => string);
  then?: (result: T) => void;
  /** The caller shows the error itself. */
  quiet?: boolean;
}

/**
 * Sends a request that changes something, then refreshes the page's data. `mutate` does nothing
 * while an earlier call is under way.
 */
export function useAction<T, Input = void>(
  run: (input: Input) => Promise<T>,
  { done, then, quiet }: ActionOptions<T> = {},
) {
  const busy = useRef(false);
  const mutation = useMutation({
    mutationFn: (input: Input) => run(input),
    onSuccess(result) {
      if (done)
        notifications.show({
          message: typeof done === "string" ? done : done(result),
          role: "status",
        });
      then?.(result);
    },
    onError(error) {
      if (!quiet)
        notifications.show({ color: "red", message: sentence(error.message), autoClose: 10_000 });
    },
    onSettled(_, error) {
      busy.current = false;
      // These refusals mean that the page was out of date.
      if (!error || (error instanceof ApiError && [404, 409, 412].includes(error.status)))
        void queries.invalidateQueries();
    },
  });
  const mutate: typeof mutation.mutate = (...call) => {
    if (busy.current) return;
    busy.current = true;
    mutation.mutate(...call);
  };
  return { ...mutation, mutate };
}
