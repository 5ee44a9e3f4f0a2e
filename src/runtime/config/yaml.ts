import {
  type Alias,
  type Document,
  type ErrorCode,
  isAlias,
  isMap,
  isNode,
  isScalar,
  isSeq,
  LineCounter,
  type Node,
  parseAllDocuments,
  visit,
} from 'yaml';
import { Fields } from './fields.ts';
import { readText } from './files.ts';
import type { Findings } from './findings.ts';
import { configError, quote, Setting } from './setting.ts';

const MAX_ALIAS_USES = 1000;
const NEEDS_QUOTES = 'a value that starts with a special character needs quotes';
const MISALIGNED = 'the indentation is wrong, a colon is missing, or a value with ": " in it needs quotes';

/** The parser's own messages may quote the text, which may be a password. */
const SYNTAX_ERRORS: Partial<Record<ErrorCode, string>> = {
  BAD_DQ_ESCAPE: 'a backslash inside double quotes starts an escape; use single quotes',
  BAD_INDENT: 'the indentation is wrong, or a bracket is not closed',
  BAD_SCALAR_START: NEEDS_QUOTES,
  BLOCK_AS_IMPLICIT_KEY: MISALIGNED,
  MISSING_CHAR: 'a quote, bracket, colon or dash is missing, or the indentation is wrong',
  MULTILINE_IMPLICIT_KEY: MISALIGNED,
  RESOURCE_EXHAUSTION: 'it is nested too deeply',
  TAB_AS_INDENT: 'indent with spaces, not tabs',
  TAG_RESOLVE_FAILED: NEEDS_QUOTES,
};

/** What copying from a web page leaves behind, and the parser reports as something else. */
const PASTING_ACCIDENTS = [
  [/^```/m, 'a Markdown fence'],
  [/^[ -]*(?:\w+:)?\u00a0/m, 'a no-break space where a plain one belongs'],
] as const;

/** The documents of a YAML or JSON file, without the blank ones. */
export function readYamlFile(file: string): YamlNode[] {
  const lineCounter = new LineCounter();
  const text = readText(file).replace(/\r\n?/g, '\n');
  const documents = parseAllDocuments(text, { lineCounter, prettyErrors: false, uniqueKeys: false });
  const originAt = (offset: number): string => `${file}:${lineCounter.linePos(offset).line}`;
  return documents
    .map((document) => {
      const problem = document.errors[0] ?? document.warnings.find(({ code }) => code === 'TAG_RESOLVE_FAILED');
      if (problem) {
        for (const [pattern, name] of PASTING_ACCIDENTS) {
          const offset = text.search(pattern);
          if (offset >= 0) throw configError(originAt(offset), `broken YAML: this line has ${name}`);
        }
        const cause = SYNTAX_ERRORS[problem.code] ?? 'there is something unexpected here; check quotes and indentation';
        throw configError(originAt(problem.pos[0]), `broken YAML: ${cause}`);
      }
      return new YamlNode('the document', document.contents, new Source(document, originAt));
    })
    .filter((root) => !root.isEmpty());
}

/** One document's lines and anchors. */
class Source {
  readonly #originAt: (offset: number) => string;
  readonly #targets = new Map<Alias, Node | undefined>();
  #aliasUses = 0;

  constructor(document: Document, originAt: (offset: number) => string) {
    this.#originAt = originAt;
    const anchors = new Map<string, Node>();
    visit(document, {
      Node: (_, node) => {
        if (isAlias(node)) this.#targets.set(node, anchors.get(node.source));
        else if (node.anchor) anchors.set(node.anchor, node);
        // A password that starts with & would otherwise read as an anchor on nothing.
        if (isScalar(node) && node.anchor && node.value === null && !node.source) {
          throw configError(this.originOf(node), `broken YAML: ${NEEDS_QUOTES}`);
        }
      },
    });
  }

  originOf(node: unknown): string {
    return this.#originAt((isNode(node) && node.range?.[0]) || 0);
  }

  resolve(node: unknown): unknown {
    if (!isAlias(node)) return node;
    if (++this.#aliasUses > MAX_ALIAS_USES) {
      throw configError(this.originOf(node), `aliases expand more than the limit of ${MAX_ALIAS_USES} times`);
    }
    const target = this.#targets.get(node);
    if (!target) throw configError(this.originOf(node), `broken YAML: an alias has no anchor, or ${NEEDS_QUOTES}`);
    return target;
  }
}

/** A place in a YAML document. Scalars stay as they were written, so 007 is not 7. */
export class YamlNode extends Setting {
  readonly #node: unknown;
  readonly #source: Source;

  constructor(name: string, node: unknown, source: Source, key: unknown = node) {
    super(name, source.originOf(key));
    this.#node = source.resolve(node);
    this.#source = source;
  }

  override isEmpty(): boolean {
    return this.#isNull() || (isScalar(this.#node) && this.#node.value === '');
  }

  #isNull(): boolean {
    return !this.#node || (isScalar(this.#node) && this.#node.value === null);
  }

  isMap(): boolean {
    return isMap(this.#node);
  }

  isList(): boolean {
    return isSeq(this.#node);
  }

  override text(): string {
    if (this.#isNull()) return '';
    if (isScalar(this.#node)) return this.#node.source ?? '';
    throw this.error(`${this.name} must be a single value; text that starts with { or [ needs quotes`);
  }

  items(): YamlNode[] {
    if (!isSeq(this.#node)) throw this.error(`${this.name} must be a list`);
    return this.#node.items
      .map((item) => new YamlNode(`an item of ${this.name}`, item, this.#source))
      .filter((item) => !item.#isNull());
  }

  /** The values of a map, each named by its key. */
  entries(): YamlNode[] {
    if (this.#isNull()) return [];
    if (!isMap(this.#node)) throw this.error(`${this.name} must be a map of "key: value" lines`);
    const entries = new Map<string, YamlNode>();
    const merged: YamlNode[] = [];
    for (const { key, value } of this.#node.items) {
      const entry = new YamlNode(new YamlNode('a key', key, this.#source).text(), value, this.#source, key);
      if (entries.has(entry.name)) throw entry.error(`the key ${quote(entry.name)} appears twice`);
      if (entry.name === '<<') merged.push(...(entry.isList() ? entry.items() : [entry]));
      else entries.set(entry.name, entry);
    }
    for (const inherited of merged.flatMap((map) => map.entries())) {
      if (!entries.has(inherited.name)) entries.set(inherited.name, inherited);
    }
    return [...entries.values()];
  }

  fields<const Key extends string>(keys: readonly Key[], findings: Findings): Fields<Key, YamlNode> {
    return new Fields(this, this.entries(), keys, findings);
  }

  /** One value of a map whose other keys are none of our business. */
  peek(key: string): YamlNode | undefined {
    return this.entries().find((entry) => entry.name.toLowerCase() === key.toLowerCase() && !entry.isEmpty());
  }
}
