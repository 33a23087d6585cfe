import { Page } from "@/ui/layout";
import { Decisions } from "./Decisions";
import { Paused } from "./Paused";
import { RunList } from "./RunList";

export default function Runs() {
  return (
    <Page title="Runs">
      <Decisions />
      <Paused />
      <RunList />
    </Page>
  );
}
