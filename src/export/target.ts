import type { FileSink } from './protocol.js'

/** The writes that the commit protocol asks of a store. Names are paths below the destination. */
export interface Target {
  /** Writes a small file whole, unless the name is taken. Of two that race, one wins. */
  create(jobId: string, name: string, bytes: Uint8Array): Promise<void>
  /** Writes a small file whole, over whatever has the name. */
  replace(jobId: string, name: string, bytes: Uint8Array): Promise<void>
  /** A file that is already gone is no error. */
  remove(names: readonly string[]): Promise<void>
  stage(jobId: string, name: string): Promise<FileSink>
  /** Puts a staged file in its place. One that is already there is no error. */
  publish(name: string, ticket: string): Promise<void>
  /** Drops the job's staged files that have `mark` in their names. */
  discard(jobId: string, mark: string): Promise<void>
}
