import { useState } from "react";
import { api } from "@/api/client";
import type { SignInMethods } from "@/api/schema";
import { Field, Form } from "@/ui/form";
import logo from "@/ui/logo.svg";
import { WindowTitle } from "@/ui/Page";
import { ErrorNotice, Loaded } from "@/ui/states";
import { switchTo } from "./session";
import "./session.css";

function Methods({ password, oidc }: SignInMethods) {
  const [byToken, setByToken] = useState(!password);
  const signIn = api.useMutation("post", "/api/v1/session", { onSuccess: switchTo });
  return (
    <>
      {oidc && (
        <>
          <a
            className="button primary"
            href={`${oidc}?next=${encodeURIComponent(location.pathname + location.search)}`}
          >
            Use single sign-on
          </a>
          <p className="or">or</p>
        </>
      )}
      <Form
        key={String(byToken)}
        onSubmit={(field) =>
          signIn.mutate({
            body: byToken
              ? { token: field("token").trim() }
              : { username: field("username").trim(), password: field("password") },
          })
        }
      >
        {byToken ? (
          <Field label="Token" hint="The server prints a sign-in link when it starts.">
            <input name="token" type="password" required autoFocus />
          </Field>
        ) : (
          <>
            <Field label="Name">
              <input name="username" autoComplete="username" required autoFocus />
            </Field>
            <Field label="Password">
              <input name="password" type="password" autoComplete="current-password" required />
            </Field>
          </>
        )}
        <ErrorNotice error={signIn.error} />
        <button className={oidc ? "button" : "button primary"} disabled={signIn.isPending}>
          Sign in
        </button>
      </Form>
      {password && (
        <button className="button quiet" onClick={() => setByToken(!byToken)}>
          Use a {byToken ? "password" : "token"} instead
        </button>
      )}
    </>
  );
}

export function SignIn() {
  const methods = api.useQuery("get", "/api/v1/session/methods");
  return (
    <div className="sign-in card stack">
      <WindowTitle>Sign in</WindowTitle>
      <img src={logo} alt="" />
      <h1>Sign in to Backtrail</h1>
      <Loaded query={methods}>{(offered) => <Methods {...offered} />}</Loaded>
    </div>
  );
}
