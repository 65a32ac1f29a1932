import type { HostView } from "@/api/schema";
import { GapBadges, Omissions } from "@/features/trace/Omissions";
import { label, visible } from "@/lib/text";
import { formatDuration } from "@/lib/time";
import { Badge } from "@/ui/Badge";
import { Dialog } from "@/ui/Dialog";
import { DialogButton } from "@/ui/DialogButton";
import { Text } from "@/ui/Text";

/** Milliseconds after which a host counts as silent. An idle collector sends a batch every 5 s. */
const SILENT_AFTER_MS = 60_000;

export function HostState({ host, now }: { host: HostView; now: number }) {
  if (!host.live) return <Badge>Imported</Badge>;
  return now - Date.parse(host.last_seen) > SILENT_AFTER_MS ? (
    <Badge tone="danger">Silent</Badge>
  ) : (
    <Badge tone="good">Live</Badge>
  );
}

/** Shows every known hole in a host's record: what was lost, when nothing recorded, and what its logs omit. */
export function Loss({ host: { name, gaps = [] } }: { host: HostView }) {
  if (!gaps.length) return <span className="muted">None</span>;
  const dialog = (close: () => void) => (
    <Dialog title={visible(`What the record of ${name} lacks`)} wide onClose={close}>
      <Omissions omitted={gaps} />
    </Dialog>
  );
  return (
    <DialogButton className="row wrap" title="Show the details" opens={dialog}>
      <GapBadges omitted={gaps} />
    </DialogButton>
  );
}

export function lagOf({ lag_seconds }: HostView): string | undefined {
  return lag_seconds == null ? undefined : formatDuration(lag_seconds * 1000);
}

export function Rules({ host: { rules, groups, source } }: { host: HostView }) {
  if (source !== "collector") return <span className="muted">–</span>;
  const level = rules?.level ?? "full";
  return (
    <>
      <span className="row">
        <Badge tone={level === "full" ? "neutral" : "warning"} title="The level in force">
          <Text className="bounded">{label(level)}</Text>
        </Badge>
        {rules?.enforce && <Badge tone="accent">Enforcing</Badge>}
        <Text className="mono bounded">{rules?.version}</Text>
      </span>
      {groups && <Text className="small muted bounded">{`In ${[...new Set([...groups, "all"])].join(", ")}`}</Text>}
      {rules?.refused && (
        <div className="toned small prose" data-tone="danger">
          <Text className="bounded">{`Refused: ${rules.refused}`}</Text>
        </div>
      )}
    </>
  );
}

const ATTESTED = { trusted: "good", untrusted: "danger", unattested: "neutral" } as const;

export function Integrity({ host: { attestation, seal_key } }: { host: HostView }) {
  return (
    <>
      <span className="row">
        <Badge tone={seal_key ? "good" : "neutral"} title={seal_key ?? undefined}>
          {seal_key ? "Sealed" : "Not sealed"}
        </Badge>
        <Badge tone={ATTESTED[attestation.status]} title={attestation.at ?? undefined}>
          {label(attestation.status)}
        </Badge>
      </span>
      <Text className="small muted prose">{attestation.detail}</Text>
    </>
  );
}

/** Shows the kernel's release, and what the collector cannot see on it, as when it runs without BPF-LSM. */
export function Kernel({ host: { name, kernel, source, blind_spots = [] } }: { host: HostView }) {
  const dialog = (close: () => void) => (
    <Dialog title={visible(`What the collector on ${name} cannot see`)} wide onClose={close}>
      <ul>
        {blind_spots.map((spot) => (
          <li key={spot}>
            <Text>{spot}</Text>
          </li>
        ))}
      </ul>
    </Dialog>
  );
  return (
    <>
      <Text className="mono bounded">{kernel}</Text>
      {source === "collector" && blind_spots.length > 0 && (
        <DialogButton className="row" title="Show the details" opens={dialog}>
          <Badge tone="warning">Blind spots</Badge>
        </DialogButton>
      )}
    </>
  );
}
