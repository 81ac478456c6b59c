import { Writable } from 'node:stream'
import { run } from '../../src/cli/run.js'

/** A stream that keeps what is written. With `columns` it is a terminal. `onWrite` may return an error to fail with. */
export function recorder({ columns, onWrite }: { columns?: number; onWrite?: (bytes: Buffer) => unknown } = {}) {
  const chunks: Buffer[] = []
  const stream = new Writable({
    async write(chunk, _encoding, done) {
      const error = await onWrite?.(chunk)
      if (!error) chunks.push(Buffer.from(chunk))
      done(error)
    },
  })
  return Object.assign(stream, { isTTY: columns !== undefined, columns, bytes: () => Buffer.concat(chunks) })
}

export function testHost({
  stdout = recorder(),
  stderr = recorder(),
  env = {},
  signal = new AbortController().signal,
} = {}) {
  return { stdout, stderr, env, signal }
}

/** Runs the command line in this process. */
export async function lakescan(args: string[], options = {}) {
  const host = testHost(options)
  const exit = await run(args, host)
  await new Promise((resolve) => host.stderr.end(resolve))
  const bytes = host.stdout.bytes()
  return { exit, bytes, stdout: bytes.toString(), stderr: host.stderr.bytes().toString() }
}

export const parseLines = (text: string) =>
  text
    .split('\n')
    .filter(Boolean)
    .map((line) => JSON.parse(line))

/** The rows that a command prints. It must succeed. */
export async function jsonLines(args: string[]) {
  const { exit, stdout, stderr } = await lakescan(args)
  if (exit !== 0) throw new Error(`Exit ${exit}: ${stderr}`)
  return parseLines(stdout)
}
