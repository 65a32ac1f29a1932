import {
  ArrowRightLeft,
  Box,
  File,
  Globe,
  Layers,
  MemoryStick,
  Network,
  SquareTerminal,
  type LucideIcon,
} from "lucide-react";
import type { NodeView } from "@/api/schema";
import type { Tone } from "@/ui/Badge";
import { kindOf } from "./describe";

const TONES: Record<string, Tone> = {
  process: "process",
  file: "file",
  socket: "socket",
  pipe: "channel",
  memory: "channel",
};

const ICONS: Record<string, LucideIcon> = {
  process: SquareTerminal,
  file: File,
  socket: Network,
  pipe: ArrowRightLeft,
  memory: MemoryStick,
  group: Layers,
};

export function toneOf(node: NodeView): Tone {
  return TONES[kindOf(node)] ?? "neutral";
}

export function NodeIcon({ node }: { node: NodeView }) {
  const Icon = node.blind_spot && node.kind === "socket" ? Globe : (ICONS[node.kind] ?? Box);
  return <Icon className="toned" data-tone={toneOf(node)} />;
}

const LANES: Tone[] = ["accent", "socket", "file", "channel", "neutral"];

/** Returns the colour of the nth host of a graph. */
export function laneTone(lane: number): Tone {
  return LANES[lane % LANES.length] as Tone;
}
