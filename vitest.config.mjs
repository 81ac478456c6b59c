import { defineConfig } from 'vitest/config'

const env = { AWS_EC2_METADATA_DISABLED: 'true' }
const SLOW = [
  'test/slow/**/*.test.ts',
  'test/fuzz/*.test.ts',
  'test/{pushdown,queries}/property.test.ts',
  'test/formats/changes/replica.test.ts',
  'test/export/{commit,kernels,race,sizes}.test.ts',
]
/** These need no fresh process, so they share one, which spares loading and optimising the library for each file. */
const SHARING = 'test/{columns,expr,files,formats,kernels,plan,pushdown,schema}/**/*.test.ts'
const quick = { env, testTimeout: 60_000 }

export default defineConfig({
  test: {
    // The default leaves a core idle, which on two is half the machine.
    maxWorkers: '100%',
    projects: [
      { test: { ...quick, name: 'unit', include: ['test/**/*.test.ts'], exclude: [...SLOW, SHARING] } },
      { test: { ...quick, name: 'unit-sharing', include: [SHARING], exclude: SLOW, isolate: false } },
      {
        test: {
          name: 'slow',
          env,
          include: SLOW,
          testTimeout: 300_000,
          hookTimeout: 600_000,
          fileParallelism: false,
        },
      },
    ],
  },
})
