package workspace

import (
	"io/fs"

	"golang.org/x/sys/unix"
)

// The types of file system that have no name in package unix.
const zfsMagic, ntfs3Magic, jfsMagic = 0x2fc12fc1, 0x7366746e, 0x3153464a

// notifies reports whether inotify hears of every change in a folder. It hears only of those made
// through this kernel, so not of another computer's on NFS or SMB, of Windows's under WSL's /mnt/c,
// or of what happens behind a FUSE mount. A marker of ours would be heard there all the same, so
// this goes by the type, and trusts none that it does not know.
func notifies(folder string) (bool, error) {
	var system unix.Statfs_t
	if err := unix.Statfs(folder, &system); err != nil {
		return false, &fs.PathError{Op: "statfs", Path: folder, Err: err}
	}
	switch system.Type {
	case unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.F2FS_SUPER_MAGIC, unix.BCACHEFS_SUPER_MAGIC,
		zfsMagic, jfsMagic, unix.NILFS_SUPER_MAGIC, unix.REISERFS_SUPER_MAGIC,
		unix.MSDOS_SUPER_MAGIC, unix.EXFAT_SUPER_MAGIC, ntfs3Magic,
		unix.TMPFS_MAGIC, unix.RAMFS_MAGIC, unix.OVERLAYFS_SUPER_MAGIC, unix.ECRYPTFS_SUPER_MAGIC,
		unix.SQUASHFS_MAGIC, unix.EROFS_SUPER_MAGIC_V1:
		return true, nil
	}
	return false, nil
}
