import { api } from "@/api/client";
import { NoHosts } from "@/features/hosts/NoHosts";
import { Section } from "@/ui/Page";
import { Loaded } from "@/ui/states";

const SELECTORS = {
  "file:/etc/passwd": "A file, by any name it has had",
  "exe:/usr/bin/curl": "Every run of a program",
  "ip:192.0.2.7:443": "A remote end; the port is optional",
  "pid:412": "A process",
  "sha256:HEX": "A file's content",
  "dns:example.org": "Connections to a name",
  "container:ID": "A container's processes",
  "flow:IP:PORT-IP:PORT": "One connection, either way round",
  "community:1:…": "A Community ID from a sensor",
};

/** Lists the selectors on the search page before anything is searched for. */
export function SelectorHelp() {
  const hosts = api.useQuery("get", "/api/v1/hosts");
  return (
    <Loaded query={hosts}>
      {({ hosts }) =>
        hosts.length ? (
          <Section title="Selectors, for an exact match">
            <dl className="selectors card padded">
              {Object.entries(SELECTORS).map(([example, meaning]) => (
                <div key={example}>
                  <dt className="mono">{example}</dt>
                  <dd className="muted small">{meaning}</dd>
                </div>
              ))}
            </dl>
          </Section>
        ) : (
          <NoHosts />
        )
      }
    </Loaded>
  );
}
