import { readFileSync } from 'node:fs'
import { availableParallelism } from 'node:os'

/** Beyond this, one calling thread cannot keep the workers fed, and each of them costs memory. */
const MOST_DEFAULT_THREADS = 16

/** A worker's objects die young, and V8 would slowly give them 48 MB. */
export const WORKER_LIMITS = { maxYoungGenerationSizeMb: 6 }

let known: number | undefined

/** The cores that this process may use. Node 20 does not look at a container's CPU quota, so we do. */
export function defaultThreads(): number {
  known ??= threadsWithin(availableParallelism(), cpuQuota())
  return known
}

/** `quota` is a cgroup's CPU time and its period, in that order. */
export function threadsWithin(cores: number, quota: string): number {
  const [time, period] = quota.trim().split(/\s+/).map(Number)
  return Math.min(cores, MOST_DEFAULT_THREADS, time > 0 && period > 0 ? Math.ceil(time / period) : cores)
}

function cpuQuota(): string {
  return readOrEmpty('cpu.max') || `${readOrEmpty('cpu/cpu.cfs_quota_us')} ${readOrEmpty('cpu/cpu.cfs_period_us')}`
}

function readOrEmpty(name: string): string {
  try {
    return readFileSync(`/sys/fs/cgroup/${name}`, 'utf8')
  } catch {
    return ''
  }
}
