import { answer, api } from "@/api/client";
import type { Settings } from "@/api/types";

interface Request {
  params: { query: { workflow: string; kind: string; id?: string; limit: number } };
  body: Settings;
}

/**
 * Previews a trigger. Inputs do not affect its times, so those are shown even while the inputs are
 * invalid.
 */
export async function previewTrigger({ params, body }: Request) {
  const whole = await answer(api.POST("/preview/trigger", { params, body }));
  const { errors } = whole;
  if (errors.length === 0 || !errors.every(({ code }) => code.endsWith("_input")))
    return { data: whole };
  const timing = await answer(
    api.POST("/preview/trigger", {
      params: { query: { ...params.query, workflow: undefined } },
      body: { ...body, inputs: undefined },
    }),
  );
  return { data: { ...timing, errors } };
}
