// The controls that filter a page.
import type { Ref, VNode } from 'preact';
import { useEffect, useId, useState } from 'preact/hooks';
import { printable } from '../../src/util/printable.js';
import { useNameOf } from '../lib/people.js';

export const PERIODS = { '1h': 'Hour', '1d': 'Day', '7d': 'Week', '30d': 'Month' };

interface Field<Options> {
  label: string;
  options: Options;
  value: string;
  onChange(value: string): void;
}

/** `options` holds labels, by value. */
export function Choices({ label, options, value, onChange }: Field<Record<string, string>>): VNode {
  return (
    <fieldset class="choices" aria-label={label}>
      {Object.entries(options).map(([option, text]) => (
        <button key={option} type="button" aria-pressed={option === value} onClick={() => onChange(option)}>
          {text}
        </button>
      ))}
    </fieldset>
  );
}

/** `any` is what choosing nothing is called. */
export function Select({ label, any, options, value, onChange }: Field<string[]> & { any: string }): VNode {
  return (
    <select aria-label={label} value={value} onChange={(event) => onChange(event.currentTarget.value)}>
      <option value="">{any}</option>
      {[...new Set([...options, value])].filter(Boolean).map((option) => (
        <option key={option} value={option}>
          {printable(option)}
        </option>
      ))}
    </select>
  );
}

/** Takes effect on Enter, on leaving, or on matching a suggestion, so that each key press is not a search. */
export function Suggesting(props: Field<string[]> & { inputRef?: Ref<HTMLInputElement> }): VNode {
  const { label, options, value, onChange, inputRef } = props;
  const list = useId();
  const [draft, setDraft] = useState(value);
  useEffect(() => setDraft((typed) => (typed.trim() === value ? typed : value)), [value]);
  const nameOf = useNameOf();
  const type = (text: string): void => {
    setDraft(text);
    if (text === '' || options.includes(text)) onChange(text);
  };
  const commit = (): void => {
    if (draft.trim() !== value) onChange(draft.trim());
  };
  return (
    <>
      <input
        ref={inputRef}
        type="text"
        list={list}
        aria-label={label}
        placeholder={label}
        spellcheck={false}
        value={draft}
        onInput={(event) => type(event.currentTarget.value)}
        onBlur={commit}
        onKeyDown={({ key }) => key === 'Enter' && commit()}
      />
      <datalist id={list}>
        {[...new Set(options)].map((option) => (
          <option key={option} value={option} label={nameOf(option)} />
        ))}
      </datalist>
    </>
  );
}

export function Suggestions({ id, of }: { id: string; of: string[] }): VNode {
  return (
    <datalist id={id}>
      {of.map((name) => (
        <option key={name} value={name} />
      ))}
    </datalist>
  );
}
