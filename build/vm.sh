#!/bin/bash
# Runs a command in QEMU, under a distribution kernel that has the modules of Open vSwitch.
#
#   build/vm.sh bash -c 'bin/outflow-lab up && bin/outflow-lab exec node1 -- ovs-dpctl show'
#
# The guest has no network card. It sees this machine's files and starts in the current directory;
# what it writes stays in its memory. `build/deps.sh kernel` installs what this needs.
set -euo pipefail

: "${VM_SECONDS:=3600}" "${VM_MEMORY:=4G}" "${VM_CPUS:=2}"
# Emulation works everywhere, and is about ten times slower. VM_ACCEL=kvm is for machines with KVM.
: "${VM_ACCEL:=tcg,thread=multi}"
# VM_QEMU_ARGS adds arguments, such as a disk.
[[ $VM_ACCEL == tcg* ]] && : "${OUTFLOW_LAB_SLOWDOWN:=10}"

PATH=$PATH:/usr/sbin:/sbin
KERNEL=${XDG_CACHE_HOME:-$HOME/.cache}/outflow/vm
[ $# -gt 0 ] || { echo "usage: $0 COMMAND..." >&2; exit 2; }
[ -e "$KERNEL/ready" ] || { echo "vm: there is no kernel yet: run build/deps.sh kernel" >&2; exit 1; }
VERSION=$(ls "$KERNEL/lib/modules")
WORK=$(mktemp -d)
trap 'rm -rf "$WORK"' EXIT

# The first stage mounts the machine's files, under a writable layer.
mkdir -p "$WORK"/initrd/{modules,host,layer,root}
cp "$(find "$KERNEL" -maxdepth 3 -type f -path '*/bin/busybox')" "$WORK/initrd/busybox"
n=100
for module in $(modprobe -d "$KERNEL" -S "$VERSION" -a --show-depends virtio_pci 9p 9pnet_virtio overlay |
  awk '/^insmod/ && !seen[$2]++ {print $2}'); do
  case $module in
    *.xz) xz -dc "$module" ;;
    *.zst) zstd -dc "$module" ;;
    *) cat "$module" ;;
  esac >"$WORK/initrd/modules/$((n++)).ko"
done
cat >"$WORK/initrd/init" <<'INIT'
#!/busybox sh
for module in /modules/*; do /busybox insmod "$module"; done
/busybox mount -t 9p -o trans=virtio,version=9p2000.L,ro,cache=loose,msize=512000 host /host
/busybox mount -t tmpfs layer /layer
/busybox mkdir /layer/upper /layer/work
/busybox mount -t overlay -o lowerdir=/host,upperdir=/layer/upper,workdir=/layer/work root /root
for fs in proc:proc sysfs:sys devtmpfs:dev tmpfs:run; do /busybox mount -t "${fs%:*}" none "/root/${fs#*:}"; done
/busybox cp /busybox /guest /root/run/
exec /busybox switch_root /root /bin/bash /run/guest
INIT

# The second stage runs the command, and writes its status to the second serial port.
{
  for name in HOME PATH CI XDG_CACHE_HOME KUBEBUILDER_ASSETS OVS_PKGDATADIR "${!OUTFLOW_@}"; do
    [ -z "${!name:-}" ] || printf 'export %s=%q\n' "$name" "${!name}"
  done
  cat <<GUEST
ln -s /proc/self/fd /dev/fd
mkdir -p /lib/modules && rm -rf /lib/modules/$VERSION && ln -s ${KERNEL@Q}/lib/modules/$VERSION /lib/modules/
modprobe -a openvswitch vport-geneve br_netfilter
/run/busybox hostname vm
stty -onlcr
# In the first 10 s after a boot Open vSwitch 3.1.0 counts no CPUs, starts no handlers and loses every upcall.
until [ "\$(cut -d. -f1 /proc/uptime)" -ge 10 ]; do sleep 0.2; done
cd ${PWD@Q} && ${*@Q} </dev/null
echo \$? >/dev/ttyS1
stty onlcr # waits until the output has left
/run/busybox poweroff -f
GUEST
} >"$WORK/initrd/guest"
chmod +x "$WORK/initrd/init"
(cd "$WORK/initrd" && find . | cpio --quiet -o -H newc) >"$WORK/initrd.img"

timeout --foreground "$VM_SECONDS" qemu-system-x86_64 -accel "$VM_ACCEL" -smp "$VM_CPUS" -m "$VM_MEMORY" \
  -nodefaults -display none -no-reboot -serial stdio -serial "file:$WORK/status" \
  -kernel "$KERNEL/boot/vmlinuz-$VERSION" -initrd "$WORK/initrd.img" \
  -append 'console=ttyS0 loglevel=2 panic=-1 mitigations=off' \
  ${VM_QEMU_ARGS:-} -virtfs local,path=/,mount_tag=host,security_model=none,readonly=on,multidevs=remap </dev/null || true
status=$(tr -dc 0-9 <"$WORK/status")
[ -n "$status" ] || echo "vm: the guest crashed, or had not finished after $VM_SECONDS s" >&2
exit "${status:-1}"
