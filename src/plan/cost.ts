/** Estimates the work of tasks, in bytes of data file, and finds the tasks that share delete files. */
import { deletesOf, isVector, type ScanTask } from './task.js'

/** Opening a file costs about as much as this many of its bytes. */
const FILE_COST = 4096
/** Looking up every row's key adds this fraction to a file's cost. */
const EQUALITY_SURCHARGE = 0.25
/** A delete file that more than this fraction of the tasks use is needed by every shard, however they are dealt. */
const UBIQUITOUS = 0.75

export interface Workload {
  /** By task index. */
  readonly costs: Float64Array
  /** Task indexes, each once. The tasks of a bundle are linked by the delete files that they share. */
  readonly bundles: readonly (readonly number[])[]
}

export function estimate(tasks: readonly ScanTask[]): Workload {
  const users = new Map<string, number[]>()
  tasks.forEach((task, index) => {
    for (const file of deletesOf(task)) {
      if (isVector(file)) continue
      const known = users.get(file.location)
      if (known) known.push(index)
      else users.set(file.location, [index])
    }
  })
  const links = [...users.values()].filter((indexes) => indexes.length <= UBIQUITOUS * tasks.length)
  return { costs: Float64Array.from(tasks, (task) => costOf(task, users)), bundles: connect(tasks.length, links) }
}

function costOf(task: ScanTask, users: ReadonlyMap<string, readonly number[]>): number {
  const [start, end] = task.byteRange ?? [0, task.size]
  const bytes = Math.max(Math.min(end, task.size) - start, 0)
  const deletes = deletesOf(task)
  let cost = FILE_COST + bytes
  if (deletes.some((file) => file.kind === 'equality')) cost += bytes * EQUALITY_SURCHARGE
  for (const file of deletes) {
    // A delete file is decoded once for all of its users.
    const sharers = isVector(file) ? undefined : users.get(file.location)
    cost += file.size / (sharers?.length ?? 1)
  }
  return cost
}

/** The connected components of 0…`count`-1, in the order of their first members. */
function connect(count: number, links: readonly (readonly number[])[]): number[][] {
  const parents = Uint32Array.from({ length: count }, (_, index) => index)
  const rootOf = (index: number): number => {
    let at = index
    while (parents[at] !== at) {
      parents[at] = parents[parents[at]]
      at = parents[at]
    }
    return at
  }
  for (const linked of links) for (const index of linked) parents[rootOf(index)] = rootOf(linked[0])

  const components: number[][] = []
  const componentOfRoot = new Int32Array(count).fill(-1)
  for (let index = 0; index < count; index++) {
    const root = rootOf(index)
    if (componentOfRoot[root] < 0) componentOfRoot[root] = components.push([index]) - 1
    else components[componentOfRoot[root]].push(index)
  }
  return components
}
