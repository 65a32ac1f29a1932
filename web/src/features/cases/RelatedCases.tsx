import { useQueries } from "@tanstack/react-query";
import { Link, useRoute } from "wouter";
import { api } from "@/api/client";
import type { NodeView } from "@/api/schema";
import { Section } from "@/ui/Page";
import { Text } from "@/ui/Text";
import { CaseTable } from "./CaseTable";

/** Lists the cases that hold the words of a search. */
export function MatchingCases({ q }: { q: string }) {
  const { data } = api.useQuery("get", "/api/v1/cases", { params: { query: { q, limit: 10 } } });
  if (!data?.cases.length) return null;
  return (
    <Section
      title="Cases"
      actions={data.next_cursor && <Link href={`/cases?status=all&q=${encodeURIComponent(q)}`}>Show all</Link>}
    >
      <CaseTable cases={data.cases} />
    </Section>
  );
}

/** Lists the cases that hold a node's address, name, path or hash, apart from the one that is on screen. */
export function OtherCases({ node }: { node: NodeView }) {
  const [, params] = useRoute("/cases/:id/*");
  const indicators = [node.remote?.ip, node.dns, node.path, node.sha256].flatMap((value) => value ?? []);
  const answers = useQueries({
    queries: indicators.map((indicator) =>
      api.queryOptions("get", "/api/v1/cases", { params: { query: { indicator, limit: 10 } } }),
    ),
  });
  const cases = new Map(answers.flatMap(({ data }) => data?.cases ?? []).map((one) => [String(one.id), one]));
  cases.delete(params?.id ?? "");
  if (!cases.size) return null;
  return (
    <section className="block snug" aria-label="Cases that hold it">
      <h3 className="eyebrow">Cases that hold it</h3>
      <div className="bleed">
        {[...cases.values()].map(({ id, title }) => (
          <Link key={id} className="item small" href={`/cases/${id}`}>
            <span className="muted nowrap">Case {id}</span> <Text className="clip">{title}</Text>
          </Link>
        ))}
      </div>
    </section>
  );
}
