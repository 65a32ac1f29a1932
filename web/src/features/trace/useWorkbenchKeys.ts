import { useLocation } from "wouter";
import { useShortcut } from "@/features/shell/shortcuts";
import { storyOrder } from "./graph";
import type { Direction } from "./params";
import type { Workbench } from "./useWorkbench";

export function useWorkbenchKeys(workbench: Workbench) {
  const [, navigate] = useLocation();
  const step = (by: number) => () => {
    const ids = storyOrder(workbench.graph);
    const now = ids.indexOf(workbench.focus.node ?? "");
    workbench.select(now < 0 ? workbench.graph.start : ids.at((now + by) % ids.length));
  };
  const onSelected = (action: (id: string) => unknown) => () => workbench.selected && action(workbench.selected.id);
  const isGroup = workbench.selected?.kind === "group";
  const trace = (way: Direction) => onSelected((id) => isGroup || navigate(workbench.linkTo(id, way)));
  const expand = (way: Direction) =>
    onSelected(
      (of) =>
        workbench.frozen ??
        workbench.add(isGroup ? { ask: "group", of } : { ask: "hop", of, way, at: workbench.boundOf(of, way) }),
    );
  useShortcut("causes", expand("backward"));
  useShortcut("effects", expand("forward"));
  useShortcut("next", step(1));
  useShortcut("previous", step(-1));
  useShortcut("deselect", () => workbench.select(undefined));
  useShortcut("backward", trace("backward"));
  useShortcut("forward", trace("forward"));
  useShortcut(
    "malicious",
    onSelected((id) => workbench.toggleMark(id, "malicious")),
  );
  useShortcut(
    "benign",
    onSelected((id) => workbench.toggleMark(id, "benign")),
  );
  useShortcut("fold", onSelected(workbench.toggleFold));
  useShortcut("hide", onSelected(workbench.hide));
}
