/** What a worker thread runs. The build bundles this file into `runtime/worker.generated.ts`. */
import { mergeService } from './exec/merge-service.js'
import { scanService } from './exec/service.js'
import { encodeService } from './export/encode.js'
import { inflateService } from './files/codecs/inflate-service.js'
import { serve } from './runtime/serve.js'

serve({ scan: scanService, merge: mergeService, encode: encodeService, inflate: inflateService })
