import { Group, Text } from "@mantine/core";
import { api, named } from "@/api/client";
import { usePreview } from "@/api/hooks";
import { Row, Section } from "@/form/fields";
import { Form, FormButtons, ProblemList, useForm } from "@/form/Form";
import { CalendarsField, ZoneField } from "@/form/pickers";
import { range } from "@/lib/format";
import { viewerZone } from "@/lib/time";
import { WindowTag } from "@/parts/holds";
import { Notice } from "@/ui/layout";
import type { Props } from "../Workflow";
import { RegularHours } from "./RegularHours";
import { period, type Window } from "./shape";
import { SpecialDates } from "./SpecialDates";

export const keptWindow = (workflow: string) => `window/${workflow}`;

export function WindowForm({
  workflow: { name, file, timezone },
  saved,
  etag,
  onClose,
}: Props & { saved?: Window | null; etag: string; onClose: () => void }) {
  const initial: Window = saved ?? {
    time_zone: timezone ?? viewerZone,
    regular_hours: range(5).map((day) => period(day, "09:00", "17:00")),
    special_hours: [],
  };
  const form = useForm({
    initial,
    etag,
    keepAs: keptWindow(name),
    submit: (body, headers) =>
      api.PUT("/workflows/{name}/run-window", { ...named(name), headers, body }),
    done: "Saved the run window",
    then: onClose,
  });
  const {
    query: { data: preview },
    behind,
  } = usePreview("/preview/run-window", form.values, (body) =>
    api.POST("/preview/run-window", { body }),
  );
  return (
    <Form form={form} checked={behind ? [] : preview?.errors}>
      <Notice tone="live">
        A change applies at once, with no deploy.{" "}
        {file
          ? `It is not written to the file ${file}, and holds until the run_window in that file changes.`
          : "The run_window key of the YAML is written anew to match, and the rest of the text stays as it is."}
      </Notice>
      <Row>
        <ZoneField path="time_zone" />
        <CalendarsField path="closed_on" label="Closed on" />
      </Row>
      <Section title="Regular hours">
        <RegularHours />
      </Section>
      <Section title="Special dates">
        <SpecialDates />
      </Section>
      <ProblemList tone="warn" problems={preview?.warnings ?? []} />
      {preview?.state && (
        <Group gap="xs">
          <Text c="dimmed">With these hours:</Text>
          <WindowTag state={preview.state} />
        </Group>
      )}
      <FormButtons label="Save window" onCancel={onClose} />
    </Form>
  );
}
