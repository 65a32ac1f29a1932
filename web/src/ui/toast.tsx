import { Check, CircleAlert, X } from "lucide-react";
import { useEffect, useState } from "react";
import { Link } from "wouter";
import { explain } from "@/api/problem";
import { IconButton } from "./IconButton";
import { Text } from "./Text";

interface Message {
  text: string;
  tone: "good" | "danger";
  href?: string;
}

let show: ((message: Message) => void) | undefined;

export function toast(text: string, tone: Message["tone"] = "good", href?: string) {
  show?.({ text, tone, href });
}

export function toastError(error: unknown) {
  toast(explain(error), "danger");
}

/** Shows the latest message. One with a link stays until it is followed or dismissed. */
export function Toaster() {
  const [message, setMessage] = useState<Message>();
  useEffect(() => {
    show = setMessage;
    if (!message || message.href) return;
    // The timer may fire just after a newer message arrives, and must not clear that one.
    const expire = () => setMessage((latest) => (latest === message ? undefined : latest));
    const timer = setTimeout(expire, message.tone === "danger" ? 10_000 : 3000);
    return () => clearTimeout(timer);
  }, [message]);
  const dismiss = () => setMessage(undefined);
  return (
    <div className="toast" role="status">
      {message && (
        <div className="notice" data-tone={message.tone}>
          {message.tone === "good" ? <Check /> : <CircleAlert />}
          <Text>{message.text}</Text>
          {message.href && (
            <>
              <Link href={message.href} onClick={dismiss}>
                Open it
              </Link>
              <IconButton icon={X} label="Close this message" onClick={dismiss} />
            </>
          )}
        </div>
      )}
    </div>
  );
}
