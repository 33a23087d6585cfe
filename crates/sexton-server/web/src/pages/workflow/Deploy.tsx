import { Text } from "@mantine/core";
import { IconRocket } from "@tabler/icons-react";
import { useQuery } from "@tanstack/react-query";
import { answer, api, named } from "@/api/client";
import { FormButton } from "@/form/Form";
import { showDate } from "@/lib/time";
import { Slots } from "@/parts/Slots";
import type { ControlProps } from "@/ui/buttons";
import { Loaded } from "@/ui/states";
import { Quiet } from "@/ui/text";

interface Props {
  name: string;
  /** An earlier version to make main again. By default, the draft. */
  version?: number;
}

export function Deploy({ name, version, ...control }: Props & ControlProps) {
  return (
    <FormButton
      icon={IconRocket}
      {...control}
      title={version ? `Make version ${version} main` : `Deploy the draft of ${name}`}
      submitLabel={control.label}
      initial={{ version }}
      submit={(body) => answer(api.POST("/workflows/{name}/deploy", { ...named(name), body }))}
      done={({ version }) => `Version ${version} is main`}
    >
      <Changes name={name} version={version} />
    </FormButton>
  );
}

const LISTED = 12;

function Changes({ name, version }: Props) {
  const changes = useQuery({
    queryKey: ["deploy-preview", name, version],
    queryFn: () =>
      answer(
        api.POST("/workflows/{name}/deploy-preview", {
          params: { path: { name }, query: { version, limit: LISTED } },
        }),
      ),
    gcTime: 0,
  });
  return (
    <Loaded query={changes}>
      {({ slots, until }) =>
        slots.length === 0 ? (
          <Text>No upcoming run moves before {showDate(until)}.</Text>
        ) : (
          <>
            <Text>These upcoming runs change:</Text>
            <Slots label="Changes" slots={slots} />
            {slots.length === LISTED && <Quiet>More may follow, from {showDate(until)}.</Quiet>}
          </>
        )
      }
    </Loaded>
  );
}
