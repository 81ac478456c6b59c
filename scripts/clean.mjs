// A build only overwrites, so dist/ keeps the files of earlier ones. They must not reach a package.
import { rmSync } from 'node:fs'

rmSync('dist', { recursive: true, force: true })
