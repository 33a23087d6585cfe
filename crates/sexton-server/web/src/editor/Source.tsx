import { Box } from "@mantine/core";
import { type ReactNode } from "react";
import { api, yaml } from "@/api/client";
import { usePreview } from "@/api/hooks";
import { ProblemList } from "@/form/Form";
import { StepGraph } from "@/parts/StepGraph";
import { deferred } from "@/ui/deferred";
import { Columns, Notice, Panel } from "@/ui/layout";
import { Loaded } from "@/ui/states";

const YamlEditor = deferred(() => import("./YamlEditor"));

interface Props {
  name?: string;
  text: string;
  onChange?: (text: string) => void;
  about?: ReactNode;
  actions: ReactNode;
}

/** The editor for a workflow's text, beside the server's errors, warnings and step graph for it. */
export function Source({ name, text, onChange, about, actions }: Props) {
  const { query, behind } = usePreview("/preview/workflow", { name, text }, ({ name, text }) =>
    api.POST("/preview/workflow", { params: { query: { name } }, ...yaml(text) }),
  );
  const checks = (
    <Loaded query={query}>
      {({ errors, warnings, steps }) => (
        <>
          {errors.length === 0 && <Notice tone="good">No errors.</Notice>}
          <ProblemList tone="bad" problems={errors} lines />
          <ProblemList tone="warn" problems={warnings} lines />
          {steps.length > 0 && (
            <Panel title="Steps" flush>
              <StepGraph steps={steps} />
            </Panel>
          )}
        </>
      )}
    </Loaded>
  );
  return (
    <Columns aside={checks}>
      <Panel title="YAML" about={about} actions={actions} flush>
        <Box mih="20rem" style={{ borderTop: "1px solid var(--line)" }}>
          <YamlEditor text={text} onChange={onChange} found={behind ? undefined : query.data} />
        </Box>
      </Panel>
    </Columns>
  );
}
