// The inner loops, in AssemblyScript. They allocate nothing: the caller passes every address.
// A kernel may read and write up to 128 bytes past the end of a buffer, and the arena leaves that much room.

export { countAndSum, countByGroup, countNulls, findExtremes, sumFloats, sumIntegers } from './aggregate'
export { countBits, depositBits, extractBits, findSetBit, intersectBits, setBits, uniteBits } from './bits'
export { bitsToBytes, compareValues, lookUpBits } from './compare'
export {
  addIntegers,
  areWithin,
  changeCase,
  combineCodes,
  comparePairs,
  copyChosen,
  divideIntegers,
  divideWide,
  integersToDoubles,
  multiplyIntegers,
  negateIntegers,
  remainderIntegers,
  secondsToTicks,
  ticksToSeconds,
} from './compute'
export {
  areBetween,
  bigEndianIntegers,
  bitsToIntegers,
  codesToIndexes,
  int96Micros,
  int96Nanos,
  resizeIntegers,
  scaleIntegers,
  truncateIntegers,
} from './convert'
export { decodeDelta, fillPrefixes, joinStreams, prefixedLength } from './delta'
export { findBounds } from './encode/bounds'
export { snappy } from './encode/snappy'
export { encodeCodes, encodeSpans, encodeValidity, findEntries, markEntries } from './encode/values'
export { decodeBitmap, decodeCodes, decodeLevels, pickCodes } from './hybrid'
export * from './inflate'
export * from './keys'
export { levelsBetween, listOffsets, maskLevels } from './levels'
export { needsJsonEscapes, writeLines } from './lines'
export { unlz4 } from './lz4'
export { decodeVarints, rescaleDecimals } from './orc/decimals'
export { consumedBytes, decodeByteRuns, decodeIntegerRuns } from './orc/runs'
export {
  expandTimestamps,
  indexesToCodes,
  joinTimestamps,
  reverseBits,
  selectLists,
  sumLengths,
  trimSpans,
  widenBytes,
} from './orc/values'
export { sameCodes, sameSpans, setRows, takeContainerRun } from './positions'
export { gather, gatherWidened, prefetch, selectValues } from './select'
export { unsnappy } from './snappy'
export { fillEntries, listEntries, sortEntries } from './sort'
export {
  arrowViews,
  copyEntries,
  copyFixedSpans,
  copySpans,
  fixedSpans,
  lengthSpans,
  longestSpan,
  plainSpans,
  spanOffsets,
  usedSpans,
  viewsOfStretches,
} from './spans'
export { unzstd } from './zstd/frames'

/** The first address after the kernels' own tables. */
export function heapBase(): usize {
  return __heap_base
}
