import { Copy, KeyRound } from "lucide-react";
import { copy } from "@/ui/copy";

export function OneTimeSecret({ what, value }: { what: string; value: string | undefined }) {
  if (!value) return null;
  return (
    <div className="notice" data-tone="good">
      <KeyRound />
      <div className="grow">
        <strong>Copy the {what} now. It is not shown again.</strong>
        <div>
          <code data-testid="secret">{value}</code>
        </div>
      </div>
      <button className="button" onClick={() => copy(value, `the ${what}`)}>
        <Copy /> Copy
      </button>
    </div>
  );
}
