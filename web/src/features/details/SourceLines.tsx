import { api, http, UNMASKED } from "@/api/client";
import type { SourceView } from "@/api/schema";
import { Reveal } from "@/features/secrets/Reveal";
import { ErrorNotice } from "@/ui/states";
import { Prose, Text } from "@/ui/Text";

function textOf({ lines }: SourceView): string {
  return lines.map(({ text }) => text).join("\n");
}

async function exactLines(origin: string): Promise<string> {
  const { data } = await http.GET("/api/v1/source", { params: { query: { origin: [origin], ...UNMASKED } } });
  if (!data!.sources.length) throw new Error("The import is gone. The evidence's own file has the exact lines.");
  return data!.sources.map(textOf).join("\n");
}

/** Shows the lines of a log from which a flow was read. `frozen` holds a case's own copies of them. */
export function SourceLines({ origin, frozen }: { origin: string; frozen?: SourceView[] }) {
  const { data, error } = api.useQuery(
    "get",
    "/api/v1/source",
    { params: { query: { origin: [origin] } } },
    { enabled: !frozen },
  );
  const sources = (frozen ?? data?.sources)?.filter((source) => source.origin === origin);
  if (!sources) return <ErrorNotice error={error} />;
  if (!sources.length)
    return <p className="muted small">No line of a log is kept for it. A collector sends events, not text.</p>;
  return sources.map((source, index) => (
    <div key={index} className="stack tight">
      <p className="muted small prose">
        <Text>{`${source.file}, line ${source.lines.map(({ number }) => number).join(", ")}`}</Text>
      </p>
      <Reveal masked={textOf(source)} fetch={() => exactLines(origin)}>
        {(text) => (
          <pre>
            <Prose>{text}</Prose>
          </pre>
        )}
      </Reveal>
      <p className="muted small prose">The file&apos;s SHA-256: {source.sha256}</p>
    </div>
  ));
}
