import { InstallationPause } from "@/parts/holds";
import { SearchFilter } from "@/ui/filters";
import { Page } from "@/ui/layout";
import { BookedPauses } from "./BookedPauses";
import { Decisions } from "./Decisions";
import { Paused } from "./Paused";
import { RunList } from "./RunList";

export default function Runs() {
  return (
    <Page
      title="Runs"
      actions={
        <>
          <SearchFilter name="grep" label="Search in logs" waitMs={600} />
          <InstallationPause paused={false} />
        </>
      }
    >
      <Decisions />
      <Paused />
      <BookedPauses />
      <RunList />
    </Page>
  );
}
