import { Box, Text, Title } from "@mantine/core";
import type { Posted } from "@/api/types";
import { ProblemList } from "@/form/Form";
import { today } from "@/lib/time";
import { Slots } from "@/parts/Slots";
import { Panel } from "@/ui/layout";
import { Loaded, type Loadable } from "@/ui/states";
import { Quiet } from "@/ui/text";
import classes from "./trigger-form.module.css";
import { Year } from "./Year";

export function Preview({
  query,
  behind,
  noun,
}: {
  /** What happens at each slot. */
  noun: "run" | "probe";
  query: Loadable<Posted<"/preview/trigger">>;
  behind: boolean;
}) {
  return (
    <Box className={classes.preview} aria-busy={behind}>
      <Panel title="Preview">
        <Loaded query={query}>
          {({ description, timezone, next, days, warnings }) => (
            <>
              <Text
                size="lg"
                fw={560}
                lh={1.35}
                aria-live="polite"
                c={description ? undefined : "dimmed"}
              >
                {description ?? "Mend the marked fields to see when it runs."}
              </Text>
              <ProblemList tone="warn" problems={warnings} />
              {timezone && (
                <>
                  <Title order={3} mt={4}>
                    Next {noun}s
                  </Title>
                  {next.length ? (
                    <Slots label={`Next ${noun}s`} slots={next} zone={timezone} />
                  ) : (
                    <Quiet>None are left.</Quiet>
                  )}
                  <Year days={days} noun={noun} today={today(timezone)} />
                </>
              )}
            </>
          )}
        </Loaded>
      </Panel>
    </Box>
  );
}
