package bolt

import "golang.org/x/sys/windows"

func diskSpace(dir string) (disk space, err error) {
	name, err := windows.UTF16PtrFromString(dir)
	if err == nil {
		err = windows.GetDiskFreeSpaceEx(name, &disk.free, &disk.total, nil)
	}
	return disk, err
}
