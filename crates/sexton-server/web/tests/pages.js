/**
 * For each page, a URL and a selector that matches once the page is ready.
 * @param {{ id: number }} run
 * @param {{ workflow: string, id: string }} schedule
 * @returns {Record<string, [url: string, ready: string]>}
 */
export function pages(run, schedule) {
  const name = encodeURIComponent(schedule.workflow);
  const workflow = `/workflows/${name}`;
  const row = "tbody tr";
  return {
    schedules: ["/", `main:has-text("Success rate") ${row}`],
    timeline: ["/timeline", "button[aria-label^='Why did']"],
    plan: ["/plan", "main section:not(:has([aria-busy])) :text('Critical path')"],
    runs: ["/runs", `section:has(h2:text("All runs")) ${row}`],
    run: [`/runs/${run.id}`, ".react-flow__node"],
    schedule: [`${workflow}/triggers/${schedule.id}`, "ol[aria-label='Next runs']"],
    "schedule form": [`${workflow}/triggers/${schedule.id}/edit`, "ol[aria-label='Next runs']"],
    workflows: ["/workflows", row],
    workflow: [workflow, ".react-flow__node"],
    automations: [`${workflow}/automations`, row],
    durations: [`${workflow}/durations`, "main section:not(:has([aria-busy]))"],
    state: [`${workflow}/state`, "main section:not(:has([aria-busy]))"],
    editor: [`${workflow}/editor`, ".cm-line"],
    versions: [`${workflow}/versions`, "h2"],
    inbox: ["/inbox", "main section:not(:has([aria-busy]))"],
    settings: ["/settings", "main section:not(:has([aria-busy]))"],
  };
}
