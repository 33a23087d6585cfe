import { notifications } from "@mantine/notifications";
import { useMutation } from "@tanstack/react-query";
import { sentence } from "@/lib/format";
import { queries } from "./client";

export interface ActionOptions<T> {
  /** The message to show when the action has succeeded. */
  done?: string | ((result: T) => string);
  then?: (result: T) => void;
  /** The caller shows the error itself. */
  quiet?: boolean;
}

/** A request that changes something, after which the page is read again. */
export function useAction<T, Input = void>(
  run: (input: Input) => Promise<T>,
  { done, then, quiet }: ActionOptions<T> = {},
) {
  return useMutation({
    mutationFn: (input: Input) => run(input),
    onSuccess(result) {
      if (done)
        notifications.show({
          message: typeof done === "string" ? done : done(result),
          role: "status",
        });
      then?.(result);
      void queries.invalidateQueries();
    },
    onError(error) {
      if (!quiet)
        notifications.show({ color: "red", message: sentence(error.message), autoClose: 10_000 });
    },
  });
}
