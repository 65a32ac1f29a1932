import { Link } from "wouter";
import { api } from "@/api/client";
import { CodeBadge } from "@/features/nodes/CodeBadge";
import type { Workbench } from "@/features/trace/useWorkbench";
import { ErrorNotice } from "@/ui/states";
import { Text } from "@/ui/Text";

/** Lists a process's program, scripts and libraries. Each links to a backward trace of the file. */
export function LoadedCode({ workbench, id }: { workbench: Workbench; id: string }) {
  const { data, error } = api.useQuery("get", "/api/v1/loaded", { params: { query: { select: `id:${id}` } } });
  if (!data) return <ErrorNotice error={error} />;
  return (
    <>
      <ul className="bleed" aria-label="Loaded code">
        {data.loaded.map(({ file, sha256, at, code, code_reason }) => (
          <li key={file.id + sha256}>
            <Link className="item small" href={workbench.linkTo(file.id, "backward", at ?? undefined)}>
              <span className="grow">
                <span className="row">
                  <Text className="clip grow">{file.path ?? file.name}</Text>
                  <CodeBadge code={code} code_reason={code_reason} />
                </span>
                <span className="row">
                  <span className="clip mono muted">{sha256}</span>
                </span>
              </span>
            </Link>
          </li>
        ))}
      </ul>
      {!data.loaded.length && <p className="muted small">None recorded.</p>}
      {data.partial && <p className="muted small">Only its first inflows were searched.</p>}
    </>
  );
}
