package bolt

import "golang.org/x/sys/windows"

// spareMap is zero, since Windows makes a file as large as its map.
const spareMap = 0

const renamesOpenFiles = false

func diskSpace(dir string) (disk space, err error) {
	name, err := windows.UTF16PtrFromString(dir)
	if err == nil {
		err = windows.GetDiskFreeSpaceEx(name, &disk.free, &disk.total, nil)
	}
	return disk, err
}
