import { Link } from "wouter";
import type { OverviewRow } from "@/api/schema";
import { useZone } from "@/lib/preferences";
import { plural, visible } from "@/lib/text";
import { formatTime } from "@/lib/time";
import { Section } from "@/ui/Page";
import { Text } from "@/ui/Text";

interface Props {
  title: string;
  rows: OverviewRow[];
  linkTo: (row: OverviewRow) => string;
  /** Asks for more rows; absent if there are no more. */
  more?: () => void;
}

export function RowList({ title, rows, linkTo, more }: Props) {
  const [zone] = useZone();
  const about = ({ detail, host, hosts, last }: OverviewRow) =>
    [detail, hosts > 1 ? plural(hosts, "host") : host, formatTime(last, zone)].filter(Boolean).join(" · ");
  return (
    <Section title={title} className="card padded">
      <ul className="bleed">
        {rows.map((row, index) => (
          <li key={index}>
            <Link className="item" href={linkTo(row)} title={visible(`${row.title}: ${about(row)}`)}>
              <span className="grow overview-row">
                <Text className="clip">{row.title}</Text>
                <Text className="clip muted small">{about(row)}</Text>
              </span>
              <span className="muted">{row.count.toLocaleString("en-US")}</span>
            </Link>
          </li>
        ))}
      </ul>
      {more && (
        <button className="link small" onClick={more}>
          Show more
        </button>
      )}
    </Section>
  );
}
