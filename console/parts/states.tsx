// What a page shows instead of its content, or above it.
import type { ComponentChildren, VNode } from 'preact';
import type { Loading } from '../lib/load.js';
import { Icon, type IconName } from './icon.js';
import type { Tone } from './marks.js';
import { Text } from './text.js';

export function Notice({ tone, children }: { tone: Tone; children: ComponentChildren }): VNode {
  const icon = tone === 'good' ? 'check' : tone === 'bad' || tone === 'warn' ? 'alert' : 'info';
  return (
    <div class={`notice ${tone}`} role={tone === 'bad' ? 'alert' : 'status'}>
      <Icon name={icon} />
      <div>{children}</div>
    </div>
  );
}

export function Failure({ of }: { of: { message: string } | undefined }): VNode | null {
  if (!of) return null;
  return (
    <Notice tone="bad">
      <Text value={of.message} />
    </Notice>
  );
}

export function Empty(props: { icon: IconName; title: string; children: ComponentChildren }): VNode {
  return (
    <div class="empty">
      <Icon name={props.icon} />
      <h3>{props.title}</h3>
      <p>{props.children}</p>
    </div>
  );
}

/** Shows what has loaded. If a refresh fails, the last answer stays, and is marked as old. */
export function Loaded<T>({ from, children }: { from: Loading<T>; children(data: T): ComponentChildren }): VNode {
  const { data, error, reload } = from;
  if (data !== undefined) {
    return (
      <>
        {error && (
          <Notice tone="warn">
            This may be out of date. <Text value={error.message} />
          </Notice>
        )}
        {children(data)}
      </>
    );
  }
  if (!error) {
    return (
      <div class="card padded stack" role="status" aria-label="Loading">
        <div class="skeleton" />
        <div class="skeleton" />
        <div class="skeleton" />
      </div>
    );
  }
  return (
    <div class="card empty" role="alert">
      <Icon name="alert" />
      <h3>This could not be loaded</h3>
      <p>
        <Text value={error.message} />
      </p>
      <button type="button" onClick={reload}>
        Try again
      </button>
    </div>
  );
}
