/** A bar for each race, on a logarithmic scale: to the right of 1x lakescan is faster, to the left it is slower. */
import { NAMES, showRatio } from './figures.mjs'

const WIDTH = 880
const LEFT = 270
const RIGHT = 720
const TOP = 76
const ROW = 22

export function drawChart(bars) {
  const exponents = bars.flatMap(({ ratio, target }) => [Math.log2(ratio), Math.log2(target)])
  const low = Math.floor(Math.min(-1, ...exponents))
  const high = Math.ceil(Math.max(2, ...exponents))
  const x = (ratio) => Math.round(LEFT + ((Math.log2(ratio) - low) / (high - low)) * (RIGHT - LEFT))
  const bottom = TOP + bars.length * ROW

  const grid = Array.from({ length: high - low + 1 }, (_, step) => 2 ** (low + step)).flatMap((ratio) => [
    `<path d="M${x(ratio)} ${TOP}V${bottom}" stroke="${ratio === 1 ? '#57606a' : '#e1e4e8'}"/>`,
    `<text x="${x(ratio)}" y="${TOP - 8}" text-anchor="middle" font-size="10">${showRatio(ratio)}</text>`,
  ])
  const rows = bars.flatMap(({ title, ratio, shown, target, peer }, index) => {
    const y = TOP + index * ROW
    const [start, end] = [x(1), x(ratio)].sort((a, b) => a - b)
    return [
      `<text x="${LEFT - 12}" y="${y + 15}" text-anchor="end">${title}</text>`,
      `<rect x="${start}" y="${y + 4}" width="${end - start}" height="14" fill="${ratio < 1 ? '#d1843b' : '#2f7fc1'}"/>`,
      `<path d="M${x(target)} ${y + 2}v18" stroke="#1f2328" stroke-width="2"/>`,
      `<text x="${RIGHT + 12}" y="${y + 15}">${shown} ${NAMES[peer]}</text>`,
    ]
  })
  const heading = 'Speed of lakescan against the fastest peer that gets the answer right'
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${WIDTH} ${bottom + 16}" role="img" ` +
      'font-family="system-ui, sans-serif" font-size="13" fill="#1f2328">',
    `<title>${heading}</title>`,
    '<rect width="100%" height="100%" fill="#fff"/>',
    `<text x="16" y="24" font-size="16" font-weight="600">${heading}</text>`,
    '<text x="16" y="44" fill="#57606a">Right of 1x is faster. A black tick marks each target.</text>',
    ...grid,
    ...rows,
    '</svg>\n',
  ].join('\n')
}
