export { blockYaml as valuesYaml } from '../manifest/yaml-writer.js';
