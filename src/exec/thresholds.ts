const MiB = 2 ** 20

/** Values are rows times leaf columns, and the items of lists. Tests lower these, so that small tables reach the workers and are split. */
export const THRESHOLDS = {
  /** A smaller scan is over before workers would have paid for themselves. */
  scanValues: 1_000_000,
  /** A smaller row group takes less time to decode than to send. */
  rowGroupValues: 50_000,
  /** About how much output a morsel has. */
  morselBytes: 32 * MiB,
  maxMorselRows: 2 ** 20,
  /** The size of a task group, and so of the largest file in one. */
  groupBytes: 4 * MiB,
  /** A smaller part, or lone file, takes less time to fetch than to ask for. */
  delegatedBytes: MiB / 4,
  /** Smaller parts would mostly be dictionaries, and pages that their neighbours fetch too. */
  minPartBytes: 4 * MiB,
  partBytes: 48 * MiB,
  /** Fewer groups are merged sooner on the calling thread than they are shared out among the workers. */
  partitionedGroups: 2 ** 17,
  /** The calling thread is done with fewer bytes of manifests soon after a worker has started. */
  manifestBytes: 12 * MiB,
}
