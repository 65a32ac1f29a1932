import { ChevronLeft } from "lucide-react";
import type { ReactNode } from "react";
import { Link } from "wouter";

interface Props {
  title: string;
  lead?: string;
  actions?: ReactNode;
  children: ReactNode;
}

export function WindowTitle({ children }: { children: string }) {
  return <title>{`${children} · Backtrail`}</title>;
}

export function Page({ title, lead, actions, children }: Props) {
  return (
    <div className="page">
      <WindowTitle>{title}</WindowTitle>
      <div className="row heading">
        <div className="grow">
          <h1>{title}</h1>
          {lead && <p className="muted">{lead}</p>}
        </div>
        {actions}
      </div>
      {children}
    </div>
  );
}

export function Section({ title, actions, className = "", children }: Omit<Props, "lead"> & { className?: string }) {
  return (
    <section className={`stack section ${className}`} aria-label={title}>
      <div className="row">
        <h2 className="grow">{title}</h2>
        {actions}
      </div>
      {children}
    </section>
  );
}

/** A link to the parent page. */
export function Breadcrumb({ href, children }: { href: string; children: string }) {
  return (
    <Link className="crumb nowrap" href={href}>
      <ChevronLeft /> {children}
    </Link>
  );
}
