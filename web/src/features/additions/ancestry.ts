import type { NodeView } from "@/api/schema";

/** Returns an ancestry without the forked processes that only went on to execute another program. */
export function programsOf(line: NodeView[]): NodeView[] {
  return line.filter((node, index) => {
    const [parent, child] = [line[index - 1], line[index + 1]];
    return !(parent && child && parent.pid !== node.pid && child.pid === node.pid);
  });
}

const MISLEADING = [
  [
    /^(\S*\/)?(tmux|screen)\b/i,
    "A terminal multiplexer outlives the login that started it. Whoever attached later may have typed this.",
  ],
  [
    /^(\S*\/)?ssh(: .*\[mux\]| (.* )?(-[46AafNnqTtv]*[MS]|(-o ?)?Control(Master|Path)))/,
    "This SSH connection is shared. Other logins may have sent commands over it.",
  ],
  [
    /^(\S*\/)?ssh (.* )?(-[46fMNnqTtv]*A|(-o ?)?ForwardAgent[= ]yes)/,
    "The SSH agent was forwarded. The next host could use its keys without reading any key file.",
  ],
] as const;

/** Returns warnings for programs in the ancestry, such as tmux, that can hide who typed a command. */
export function caveatsOf(line: NodeView[]): string[] {
  return MISLEADING.filter(([pattern]) => line.some((node) => pattern.test(node.argv?.join(" ") ?? node.name))).map(
    ([, caveat]) => caveat,
  );
}
