/** A project's official Linux release of one program. */
interface Download {
  url: string;
  /** Holds a bare SHA-256, or lines in `sha256sum` format. */
  checksumUrl: string;
  /** The program's path in the archive, if the download is a .tar.gz or a .zip. */
  member?: string;
}

export interface Program {
  /** The file name in the tools folder. */
  name: string;
  version: string;
  conda: {
    package: string;
    /** The program's name in the package, if that is not `name`. */
    binary?: string;
    /** Its folder in the package, if that is not `bin`. */
    folder?(version: string, arch: string): string;
    /** Whether it loads shared libraries from its prefix, which a Go program does not. */
    needsPrefix?: boolean;
  };
  download(version: string, arch: string, name: string): Download;
}

function etcd(version: string, arch: string): Download {
  const release = `https://github.com/etcd-io/etcd/releases/download/v${version}`;
  const folder = `etcd-v${version}-linux-${arch}`;
  return { url: `${release}/${folder}.tar.gz`, checksumUrl: `${release}/SHA256SUMS`, member: `${folder}/etcd` };
}

function kubernetes(version: string, arch: string, name: string): Download {
  const url = `https://dl.k8s.io/release/v${version}/bin/linux/${arch}/${name}`;
  return { url, checksumUrl: `${url}.sha256` };
}

function helm(version: string, arch: string): Download {
  const url = `https://get.helm.sh/helm-v${version}-linux-${arch}.tar.gz`;
  return { url, checksumUrl: `${url}.sha256sum`, member: `linux-${arch}/helm` };
}

function cosign(version: string, arch: string): Download {
  const release = `https://github.com/sigstore/cosign/releases/download/v${version}`;
  return { url: `${release}/cosign-linux-${arch}`, checksumUrl: `${release}/cosign_checksums.txt` };
}

function crane(version: string, arch: string): Download {
  const release = `https://github.com/google/go-containerregistry/releases/download/v${version}`;
  const file = `go-containerregistry_Linux_${arch === 'amd64' ? 'x86_64' : arch}.tar.gz`;
  return { url: `${release}/${file}`, checksumUrl: `${release}/checksums.txt`, member: 'crane' };
}

function helmfile(version: string, arch: string): Download {
  const release = `https://github.com/helmfile/helmfile/releases/download/v${version}/helmfile_${version}`;
  return { url: `${release}_linux_${arch}.tar.gz`, checksumUrl: `${release}_checksums.txt`, member: 'helmfile' };
}

function tofu(version: string, arch: string): Download {
  const release = `https://github.com/opentofu/opentofu/releases/download/v${version}/tofu_${version}`;
  return { url: `${release}_linux_${arch}.tar.gz`, checksumUrl: `${release}_SHA256SUMS`, member: 'tofu' };
}

function helmProvider(version: string, arch: string, name: string): Download {
  const release = `https://releases.hashicorp.com/${name}/${version}/${name}_${version}`;
  return {
    url: `${release}_linux_${arch}.zip`,
    checksumUrl: `${release}_SHA256SUMS`,
    member: `${name}_v${version}_x5`,
  };
}

const HELM_PROVIDER = '3.1.2';
const K8S = '1.34.3';

export const PROGRAMS: readonly Program[] = [
  { name: 'etcd', version: '3.4.16', conda: { package: 'etcd' }, download: etcd },
  { name: 'kube-apiserver', version: K8S, conda: { package: 'kubernetes-server' }, download: kubernetes },
  { name: 'kube-controller-manager', version: K8S, conda: { package: 'kubernetes-server' }, download: kubernetes },
  { name: 'kubectl', version: K8S, conda: { package: 'kubernetes-client' }, download: kubernetes },
  { name: 'helm', version: '4.2.0', conda: { package: 'kubernetes-helm' }, download: helm },
  { name: 'helm3', version: '3.19.0', conda: { package: 'kubernetes-helm', binary: 'helm' }, download: helm },
  { name: 'crane', version: '0.21.6', conda: { package: 'crane' }, download: crane },
  { name: 'cosign', version: '3.0.4', conda: { package: 'cosign' }, download: cosign },
  { name: 'helmfile', version: '1.5.2', conda: { package: 'helmfile' }, download: helmfile },
  { name: 'tofu', version: '1.11.5', conda: { package: 'opentofu' }, download: tofu },
  {
    name: 'terraform-provider-helm',
    version: HELM_PROVIDER,
    conda: {
      package: 'terraform-provider-helm',
      binary: `terraform-provider-helm_v${HELM_PROVIDER}`,
      folder: (version, arch) => `plugins/registry.terraform.io/hashicorp/helm/${version}/linux_${arch}`,
    },
    download: helmProvider,
  },
];
