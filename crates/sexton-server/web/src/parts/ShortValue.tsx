import { Code, Spoiler } from "@mantine/core";

/** A text in a table's cell. A long one shows its first lines until it is opened. */
export function ShortValue({ text }: { text: string }) {
  return (
    <Spoiler maxHeight={64} maw="32rem" showLabel="Show all" hideLabel="Show less">
      <Code style={{ whiteSpace: "pre-wrap", overflowWrap: "anywhere" }}>{text}</Code>
    </Spoiler>
  );
}
