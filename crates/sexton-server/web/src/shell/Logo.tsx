import { Group, Text } from "@mantine/core";
import bell from "./bell.svg";

export function Logo() {
  return (
    <Group gap={10} wrap="nowrap">
      <img src={bell} alt="" width={26} height={26} />
      <Text span fz="lg" fw={650}>
        Sexton
      </Text>
    </Group>
  );
}
