/** What only the AWS SDK knows: its configuration files, its credential chain, and the hosts of AWS. */
import type { S3Client } from '@aws-sdk/client-s3'
import { LRUCache } from 'lru-cache'
import { digestOf, uniqueNameOf } from '../../io/credentials.js'
import type { HttpClient } from '../../io/http/client.js'
import { sdkSettings } from '../../io/http/sdk-handler.js'
import type { S3Credentials } from '../../io/options.js'
import { environment } from './settings.js'

/** Bounded, since a caller may give a new `fetch` with each call. */
const configuredClients = new LRUCache<string, Promise<S3Client>>({ max: 100 })

/** It reads the configuration files. Given `http` to reach STS and SSO with, it finds credentials and remembers them. */
function configuredClient(profile: string | undefined, region?: string, http?: HttpClient): Promise<S3Client> {
  const variables = Object.entries(environment()).filter(([name]) => name.startsWith('AWS_'))
  const way = http?.way
  const key = digestOf(profile, region, variables, typeof way === 'function' ? uniqueNameOf(way) : way)
  const client =
    configuredClients.get(key) ??
    import('@aws-sdk/client-s3').then(
      ({ S3Client }) => new S3Client({ profile, region, ...(http && sdkSettings(http)) }),
    )
  configuredClients.set(key, client)
  return client
}

export async function configuredEndpoint(profile: string | undefined): Promise<string | undefined> {
  return (await configuredClient(profile)).config.serviceConfiguredEndpoint?.()
}

export async function configuredRegion(profile: string | undefined): Promise<string | undefined> {
  // The SDK throws when no region is set.
  return (await configuredClient(profile)).config.region().catch(() => undefined)
}

export function credentialChain(
  profile: string | undefined,
  region: string,
  http: HttpClient,
): () => Promise<S3Credentials> {
  let isRenewal = false
  return async () => {
    const found = await (await configuredClient(profile, region, http)).config.credentials({ forceRefresh: isRenewal })
    isRenewal = true
    const { accessKeyId, secretAccessKey, sessionToken, expiration } = found
    return { accessKeyId, secretAccessKey, sessionToken, expiration }
  }
}

/** The SDK's rules know partitions, FIPS and dotted bucket names. `bucket` may be an access point's ARN. */
export async function bucketUrl(
  bucket: string,
  settings: { readonly endpoint?: string; readonly region: string; readonly forcePathStyle: boolean },
  profile?: string,
): Promise<URL> {
  const { endpoint, region, forcePathStyle } = settings
  const { config } = await configuredClient(profile, region)
  return config.endpointProvider({
    Bucket: bucket,
    Region: region,
    Endpoint: endpoint,
    ForcePathStyle: forcePathStyle,
    UseFIPS: endpoint === undefined && (await config.useFipsEndpoint()),
    UseDualStack: endpoint === undefined && (await config.useDualstackEndpoint()),
  }).url
}
