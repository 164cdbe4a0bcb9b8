import type { VNode } from 'preact';
import { useEffect, useRef } from 'preact/hooks';
import type { SignInOptions } from '../../src/operator/api.js';
import { urlOf } from '../lib/client.js';
import { useLoad } from '../lib/load.js';
import { rememberDestination, setSession } from '../lib/session.js';
import { Brand } from '../parts/icon.js';
import { Failure } from '../parts/states.js';

export function SignIn({ problem }: { problem: string | undefined }): VNode {
  const options = useLoad<SignInOptions>('admin/sign-in');
  const oauth = options.data?.oauth;
  const key = useRef<HTMLInputElement>(null);
  useEffect(() => {
    document.title = 'Sign in · Isthmus';
    key.current?.focus();
  }, []);
  const submit = (event: Event): void => {
    event.preventDefault();
    setSession({ token: key.current?.value.trim().replace(/^Bearer +/i, '') });
  };
  return (
    <main class="entrance card padded stack">
      <Brand />
      <h1>Sign in</h1>
      <Failure of={problem ? { message: problem } : options.error} />
      {oauth && (
        <a class="button primary" href={urlOf('admin/sign-in/start')} onClick={rememberDestination}>
          Continue with single sign-on
        </a>
      )}
      <form class="stack" onSubmit={submit}>
        <label class="field">
          <span>Operator key</span>
          <input ref={key} type="password" autocomplete="current-password" required />
        </label>
        <button type="submit" class={oauth ? '' : 'primary'}>
          Sign in
        </button>
      </form>
      <p class="muted small">
        Use a key from <code>operators</code> in the settings. If there is none, the gateway keeps one in the file{' '}
        <code>operator-token</code> in its data folder.
      </p>
    </main>
  );
}
