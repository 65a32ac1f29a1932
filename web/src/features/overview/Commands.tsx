import { Link } from "wouter";
import type { NodeView } from "@/api/schema";
import { commandLine } from "@/features/nodes/describe";
import { traceLink } from "@/features/trace/params";
import { Section } from "@/ui/Page";
import { Table } from "@/ui/Table";
import { Text } from "@/ui/Text";
import { Time } from "@/ui/Time";

/** Lists a session's commands in order, across sudo and SSH hops. */
export function Commands({ commands }: { commands: NodeView[] }) {
  return (
    <Section title="Commands">
      <Table label="Commands" stacks columns={["Started", "As", "Command"]} empty="The session ran no command.">
        {commands.map((node) => {
          const started = node.started ?? node.first_seen;
          return (
            <tr key={node.id}>
              <td className="muted">{started && <Time value={started} />}</td>
              <td className="nowrap">
                <Text>{`${node.user ?? node.uid ?? "?"}@${node.host}`}</Text>
              </td>
              <td className="main">
                <Link className="mono prose" href={traceLink({ select: `id:${node.id}`, direction: "forward" })}>
                  <Text>{commandLine(node) ?? node.exe ?? node.name}</Text>
                </Link>
              </td>
            </tr>
          );
        })}
      </Table>
    </Section>
  );
}
