import "@xyflow/react/base.css";

import dagre from "@dagrejs/dagre";
import { Text } from "@mantine/core";
import { useElementSize } from "@mantine/hooks";
import { Controls, Handle, Position, ReactFlow, type Node, type NodeProps } from "@xyflow/react";
import { useMemo } from "react";
import { useGet } from "@/api/hooks";
import type { Schemas } from "@/api/types";
import { number } from "@/lib/format";
import { Status } from "@/ui/Status";
import { Quiet } from "@/ui/text";
import classes from "./flow.module.css";
import type { GraphProps } from "./StepGraph";

/** In a run, a box has a third line, for the status. */
const SIZES = { plain: { width: 156, height: 58 }, inRun: { width: 168, height: 80 } };
/** What a box grows by for a runner and an image, if any step has one. */
const PLACE = { width: 32, height: 18 };
const KINDS: Record<string, string> = {
  run: "Script",
  command: "Command",
  http: "HTTP",
  llm: "Model",
  wait: "Wait",
  approval: "Approval",
  workflow: "Workflow",
  stop: "Stop",
};

type StepNode = Node<{
  step: Schemas["GraphStep"];
  state?: Schemas["StepView"];
  image?: string | null;
  chosen: boolean;
  down: boolean;
  onSelect?: (id: string) => void;
}>;

function Step({ id, width, height, data }: NodeProps<StepNode>) {
  const { step, state, image, chosen, down, onSelect } = data;
  const items = state?.items;
  const Box = onSelect ? "button" : "div";
  return (
    <>
      <Handle type="target" position={down ? Position.Top : Position.Left} isConnectable={false} />
      <Box
        className={classes.step}
        style={{ width, height }}
        data-for-each={step.for_each || undefined}
        data-tip={step.runner && `Runner: ${step.runner}${image ? `\nImage: ${image}` : ""}`}
        aria-pressed={onSelect && chosen}
        onClick={() => onSelect?.(id)}
      >
        <Text span display="block" fw={560} truncate>
          {id}
        </Text>
        <Text span display="block" size="xs" c="dimmed" truncate>
          {items ? `${number(items.done)} of ${number(items.total)} done` : KINDS[step.kind]}
          {step.runner && ` on ${step.runner}`}
          {step.for_each && !items && ", for each item"}
        </Text>
        {image && (
          <Text span display="block" size="xs" c="dimmed" truncate>
            {/* The registry is the same for most images, and would push the name out of the box. */}
            {image.replace(/^[^{]*\//, "")}
          </Text>
        )}
        {state && <Status status={state.status} />}{" "}
        {state && !step.for_each && state.executions > 1 && <Quiet>×{state.executions}</Quiet>}
      </Box>
      <Handle
        type="source"
        position={down ? Position.Bottom : Position.Right}
        isConnectable={false}
      />
    </>
  );
}

const NODE_TYPES = { step: Step };

function layOut(steps: GraphProps["steps"], rankdir: "LR" | "TB", size: typeof SIZES.plain) {
  const graph = new dagre.graphlib.Graph().setGraph({ rankdir, nodesep: 16, ranksep: 32 });
  // Nodes are named by the step's index, so that no step id can clash with the layout library's own
  // ids.
  const places = new Map(steps.map(({ id }, index) => [id, String(index)]));
  const boxes = steps.map(() => ({ ...size, x: 0, y: 0 }));
  boxes.forEach((box, index) => graph.setNode(String(index), box));
  steps.forEach(({ needs }, index) =>
    needs.forEach((need) => graph.setEdge(places.get(need)!, String(index), {})),
  );
  dagre.layout(graph);
  const span = (axis: "x" | "y") =>
    Math.max(...boxes.map((box) => box[axis])) - Math.min(...boxes.map((box) => box[axis]));
  return {
    boxes,
    down: rankdir === "TB",
    width: span("x") + size.width,
    height: span("y") + size.height,
  };
}

export default function Flow({ steps, states, selected, onSelect }: GraphProps) {
  const { ref, width: room } = useElementSize();
  const [inRun, isPlaced] = [Boolean(states), steps.some(({ runner }) => runner)];
  const size = useMemo(() => {
    const { width, height } = inRun ? SIZES.inRun : SIZES.plain;
    return isPlaced
      ? { width: width + PLACE.width, height: height + PLACE.height }
      : { width, height };
  }, [inRun, isPlaced]);
  // A host over SSH ignores the image that its steps inherit from their workflow.
  const runners = useGet("/runners", undefined, { enabled: isPlaced }).data?.items;
  const imageOf = ({ runner, image }: Schemas["GraphStep"]) =>
    runners?.some(({ name, kind }) => name === runner && kind === "ssh") ? null : image;
  const [across, down] = useMemo(
    () => [layOut(steps, "LR", size), layOut(steps, "TB", size)],
    [steps, size],
  );
  const stateOf = new Map(states?.map((state) => [state.id, state]));
  const layout = across.width * 0.7 > room && down.width < across.width ? down : across;
  const height = Math.min(600, layout.height + 48);
  const nodes = steps.map((step, index): StepNode => {
    const { id } = step;
    const { x, y } = layout.boxes[index]!;
    return {
      id,
      type: "step",
      position: { x, y },
      ...size,
      measured: size,
      data: {
        step,
        state: stateOf.get(id),
        image: imageOf(step),
        chosen: id === selected,
        down: layout.down,
        onSelect,
      },
    };
  });
  const edges = steps.flatMap(({ id, needs }) =>
    needs.map((source) => ({ id: `${source} ${id}`, source, target: id })),
  );
  const large = layout.height > height || layout.width * 0.7 > room;
  return (
    <div ref={ref} className={classes.flow} style={{ height }}>
      {room > 0 && (
        <ReactFlow
          key={`${room} ${layout.width} ${layout.height}`}
          aria-label="Graph of the steps"
          nodes={nodes}
          edges={edges}
          nodeTypes={NODE_TYPES}
          fitView
          fitViewOptions={{ maxZoom: 1, padding: "12px" }}
          minZoom={0.1}
          nodesDraggable={false}
          nodesConnectable={false}
          nodesFocusable={false}
          edgesFocusable={false}
          panOnDrag={large}
          zoomOnScroll={false}
          zoomOnDoubleClick={false}
          preventScrolling={false}
        >
          {large && <Controls showInteractive={false} />}
        </ReactFlow>
      )}
    </div>
  );
}
