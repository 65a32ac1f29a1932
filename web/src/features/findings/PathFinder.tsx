import { X } from "lucide-react";
import { writeAddition } from "@/features/additions/additions";
import { linkId } from "@/features/canvas/links";
import { Sentence } from "@/features/nodes/Sentence";
import { edgeKey, ends } from "@/features/trace/graph";
import type { Workbench } from "@/features/trace/useWorkbench";
import { Form } from "@/ui/form";
import { IconButton } from "@/ui/IconButton";
import { Group } from "./Finding";

/** Shows one time-respecting path between the start and whatever `select` matches. */
export function showPath({ trace, edit }: Workbench, select: string) {
  const start = `id:${trace.start}`;
  const between =
    trace.direction === "backward"
      ? { from: select, to: start, at: trace.at ?? undefined }
      : { from: start, to: select };
  edit({ path: [writeAddition({ ask: "path", ...between })] });
}

export function PathFinder({ workbench }: { workbench: Workbench }) {
  const title = workbench.trace.direction === "backward" ? "Path from" : "Path to";
  if (workbench.path) {
    return (
      <Group
        title="Path"
        action={
          <IconButton icon={X} className="small" label="Clear the path" onClick={() => workbench.edit({ path: [] })} />
        }
      >
        {workbench.path.edges.map((edge) => (
          <button key={edgeKey(edge)} className="item small step" onClick={() => workbench.selectLink(linkId(edge))}>
            <Sentence edge={edge} ends={ends(workbench.whole, edge)} />
          </button>
        ))}
      </Group>
    );
  }
  return (
    <Group title="Confirm a chain">
      <Form className="row" onSubmit={(field) => showPath(workbench, field("select").trim())}>
        <input name="select" className="grow" aria-label={title} placeholder={`${title} ip:192.0.2.7`} required />
        <button className="button">Find path</button>
      </Form>
    </Group>
  );
}
