"""Folders as recorders leave them. Each line is a path, its camera and its start, for a site in Zurich."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

import reid_pipeline
from reid_pipeline.config.settings import Site
from reid_pipeline.video.clocks import clocks_of
from reid_pipeline.video.discovery import find_recordings, load_site

ZONE = ZoneInfo("Europe/Zurich")

LAYOUTS = """
# an offset outranks the setting
Hall_2024-01-10T18_30_54+00_00.mp4 | Hall | 2024-01-10 18:30:54Z
Hall_2024-01-10T18_31_54+00_00.mp4 | Hall | 2024-01-10 18:31:54Z

# other ways to write a zone
Roof_Corner_2020-11-09T10_30_54-0800.mp4 | Roof_Corner | 2020-11-09 10:30:54-08:00
porch-2024-03-10t13-41-28-05-00.mp4 | porch | 2024-03-10 13:41:28-05:00
a_20240310T134128+0530.mp4 | a | 2024-03-10 13:41:28+05:30
b 2024-03-10 13.41.28 UTC-5.mp4 | b | 2024-03-10 13:41:28-05:00
e 2024-03-10 13.41.28 PDT.mp4 | e | 2024-03-10 13:41:28-07:00
f 2024-10-27 02.30.00 CET.mp4 | f | 2024-10-27 02:30:00+01:00
g 2024-03-10 13.41.28 CST.mp4 | g | several zones
h_2024-03-10T13:41:28.250Z.mp4 | h | 2024-03-10 13:41:28.250Z
i_2024-03-10T13-41-28-05.mp4 | i | 2024-03-10 13:41:28-05:00
j_2024-03-10_13-41-28_America-New_York.mp4 | j | 2024-03-10 13:41:28-04:00
GMT20240310-134128_Recording.mp4 | site | 2024-03-10 13:41:28Z

# UniFi Protect ranges
Driveway 1-15-2026, 2.00.00pm GMT+1 - 1-15-2026, 3.00.00pm GMT+1.mp4 | Driveway | 2026-01-15 14:00+01:00
Driveway 2-1-2026, 3.00.00pm GMT+2 - 2-1-2026, 4.00.00pm GMT+2.mp4 | Driveway | 2026-02-01 15:00+02:00
G4 Pro 1-15-2026, 14.00.00 EST - 1-15-2026, 15.00.00 EST.mp4 | G4 Pro | 2026-01-15 14:00-05:00

# Uniview
Camera 01_S20240310134100_E20240310135100.mp4 | Camera 01 | 2024-03-10 13:41
Camera 01_S20240310135100_E20240310140100.mp4 | Camera 01 | 2024-03-10 13:51
Camera 02_S20240310150000_E20240310151000.mp4 | Camera 02 | 2024-03-10 15:00

# other ranges
lobby from 2024-03-10 13.41.00 to 2024-03-10 13.51.00.mp4 | lobby | 2024-03-10 13:41
lobby from 2024-03-10 13.51.00 to 2024-03-10 14.01.00.mp4 | lobby | 2024-03-10 13:51
dock_20240310_0900-1000.mp4 | dock | 2024-03-10 09:00
dock_20240310_1000-1100.mp4 | dock | 2024-03-10 10:00
till_20240310_235900_000100.mp4 | till | 2024-03-10 23:59

# words for a recording's cause, in the names of cameras that run side by side
vehicle_gate_20240310_134100.mp4 | vehicle_gate | 2024-03-10 13:41
person_gate_20240310_134100.mp4 | person_gate | 2024-03-10 13:41

# what set off an event
Garage_20240310_134100_car.mp4 | Garage | 2024-03-10 13:41
Garage_20240310_154100_dog.mp4 | Garage | 2024-03-10 15:41

# Tapo
1710078095-1710078099.mp4 | site | 2024-03-10 13:41:35Z
1710078099-1710078103.mp4 | site | 2024-03-10 13:41:39Z

# Arlo downloads
1710078095123.mp4 | site | 2024-03-10 13:41:35.123Z
1710078195456.mp4 | site | 2024-03-10 13:43:15.456Z

# Arlo base station
5GG28C7XA1B2C_0000012a_20240310_134128.mp4 | 5GG28C7XA1B2C | 2024-03-10 13:41:28
5GG28C7XA1B2C_0000012b_20240310_135128.mp4 | 5GG28C7XA1B2C | 2024-03-10 13:51:28
5GG28C7XA1B2C_00000130_20240310_145128.mp4 | 5GG28C7XA1B2C | 2024-03-10 14:51:28
5GG28C7XA9F77_0000012c_20240310_140000.mp4 | 5GG28C7XA9F77 | 2024-03-10 14:00

# Frigate clips
front-1606742747.272411-0lbwng.mp4 | front | 2020-11-30 13:25:47.272411Z
front-1606742847.5-qwzkpl.mp4 | front | 2020-11-30 13:27:27.5Z
yard-1606742747.9-abcd12.mp4 | yard | 2020-11-30 13:25:47.9Z

# Viofo
20240310_045542_0001F.MP4 | F | 2024-03-10 04:55:42
20240310_045542_0002R.MP4 | R | 2024-03-10 04:55:42
20240310_045546_0003F.MP4 | F | 2024-03-10 04:55:46
20240310_045546_0004R.MP4 | R | 2024-03-10 04:55:46

# Viofo card
DCIM/Movie/2024_0310_045542_001F.MP4 | DCIM F | 2024-03-10 04:55:42
DCIM/Movie/2024_0310_045543_002R.MP4 | DCIM R | 2024-03-10 04:55:43
DCIM/Movie/RO/2024_0310_045642_003F.MP4 | DCIM F | 2024-03-10 04:56:42
DCIM/Movie/Parking/2024_0310_050000_004PF.MP4 | DCIM F | 2024-03-10 05:00

# BlackVue
20240310_045542_NF.mp4 | F | 2024-03-10 04:55:42
20240310_045542_NR.mp4 | R | 2024-03-10 04:55:42
20240310_045642_EF.mp4 | F | 2024-03-10 04:56:42
20240310_045742_PR.mp4 | R | 2024-03-10 04:57:42

# Thinkware
cont_rec/REC_2024_03_10_04_55_42_F.MP4 | F | 2024-03-10 04:55:42
cont_rec/REC_2024_03_10_04_55_42_R.MP4 | R | 2024-03-10 04:55:42
evt_rec/EVT_2024_03_10_05_10_00_F.MP4 | F | 2024-03-10 05:10

# 70mai
Normal/Front/NO20240310-045542-000123F.MP4 | F | 2024-03-10 04:55:42
Normal/Back/NO20240310-045542-000123B.MP4 | B | 2024-03-10 04:55:42
Event/Front/EV20240310-051000-000124F.MP4 | F | 2024-03-10 05:10
Parking/Front/PA20240310-061000-000125F.MP4 | F | 2024-03-10 06:10

# Nextbase
240310_045542_001_FH.MP4 | F | 2024-03-10 04:55:42
240310_045542_001_FL.MP4 | - | -
240310_045542_001_RH.MP4 | R | 2024-03-10 04:55:42
240310_045642_002_FH.MP4 | F | 2024-03-10 04:56:42

# Tesla
RecentClips/2024-03-10_13-41-28-front.mp4 | front | 2024-03-10 13:41:28
RecentClips/2024-03-10_13-41-28-left_repeater.mp4 | left_repeater | 2024-03-10 13:41:28
SentryClips/2024-03-09_10-10-00/2024-03-09_10-08-31-front.mp4 | front | 2024-03-09 10:08:31
SavedClips/2024-03-08_10-10-00/2024-03-08_10-09-31-left_repeater.mp4 | left_repeater | 2024-03-08 10:09:31

# Tesla from above
TeslaCam/RecentClips/2024-03-10_13-41-28-front.mp4 | TeslaCam | 2024-03-10 13:41:28
TeslaCam/SentryClips/2024-03-09_10-10-00/2024-03-09_10-08-31-front.mp4 | TeslaCam | 2024-03-09 10:08:31

# folders that one series runs through
Schleife/2024-03-10_13-41-00-front.mp4 | front | 2024-03-10 13:41
Schleife/2024-03-10_13-42-00-front.mp4 | front | 2024-03-10 13:42
Gesichert/2024-03-10_13-43-00-front.mp4 | front | 2024-03-10 13:43

# two cars
van/2024-03-10_13-41-00-front.mp4 | van | 2024-03-10 13:41
van/2024-03-10_13-42-00-front.mp4 | van | 2024-03-10 13:42
bus/2024-03-10_15-43-00-front.mp4 | bus | 2024-03-10 15:43

# places that sound like kinds of recording
parking/20240310_134100.mp4 | parking | 2024-03-10 13:41
emergency/20240310_134200.mp4 | emergency | 2024-03-10 13:42
Event Hall_20240310_134300.mp4 | Event Hall | 2024-03-10 13:43
Hall_20240310_134400.mp4 | Hall | 2024-03-10 13:44

# Aqara
20240310/173154.mp4 | site | 2024-03-10 17:31:54
20240311/000000.mp4 | site | 2024-03-11 00:00

# Wyze
record/20240310/13/41.mp4 | record | 2024-03-10 13:41
record/20240310/13/42.mp4 | record | 2024-03-10 13:42
record/20240311/00/00.mp4 | record | 2024-03-11 00:00

# Wyze from within
20240310/13/41.mp4 | site | 2024-03-10 13:41
20240311/14/01.mp4 | site | 2024-03-11 14:01

# motionEye
Camera1/2024-03-10/01-41-28.mp4 | Camera1 | 2024-03-10 01:41:28
Camera1/2024-03-11/01-41-28.mp4 | Camera1 | 2024-03-11 01:41:28
Camera2/2024-03-10/02-00-00.mp4 | Camera2 | 2024-03-10 02:00

# motionEye from above
export/Camera1/2024-03-10/01-41-28.mp4 | export Camera1 | 2024-03-10 01:41:28
export/Camera2/2024-03-10/02-00-00.mp4 | export Camera2 | 2024-03-10 02:00

# Motion
01-20240310134128.mkv | site | 2024-03-10 13:41:28
02-20240310135000.mkv | site | 2024-03-10 13:50
03-20240310142000.mkv | site | 2024-03-10 14:20

# Yi
2024Y03M10D13H/22M37S23.mp4 | site | 2024-03-10 13:22:37
2024Y03M10D14H/E123M00S60.mp4 | site | 2024-03-10 14:23

# Xiaomi
607ea4a1b2c3/2024031021/41M35S_1710078095.mp4 | 607ea4a1b2c3 | 2024-03-10 13:41:35Z
607ea4a1b2c3/2024031021/42M35S_1710078155.mp4 | 607ea4a1b2c3 | 2024-03-10 13:42:35Z

# Synology
Gate/20240310AM/Gate-20240310-084135-1710078095123-1.mp4 | Gate | 2024-03-10 13:41:35Z
Gate/20240310PM/Gate-20240310-124135-1710092495123-7.mp4 | Gate | 2024-03-10 17:41:35Z

# ZoneMinder
events/1/2020-11-28/12/12-video.mp4 | events 1 | -
events/1/2020-11-29/2735/2735-video.mp4 | events 1 | -
events/2/2020-11-28/134128/134128-video.mp4 | events 2 | -

# ZoneMinder's deep storage
1/24/03/10/13/41/28/2735-video.mp4 | 1 | 2024-03-10 13:41:28
1/24/03/11/09/00/00/2740-video.mp4 | 1 | 2024-03-11 09:00
12/24/03/10/13/41/30/2736-video.mp4 | 12 | 2024-03-10 13:41:30

# Shinobi
videos/aB3dE9/door/2024-03-10T13-41-28.mp4 | videos door | 2024-03-10 13:41:28
videos/aB3dE9/door/2024-03-10T13-56-28.mp4 | videos door | 2024-03-10 13:56:28
videos/aB3dE9/yard/2024-03-10T13-45-00.mp4 | videos yard | 2024-03-10 13:45

# MediaMTX
door/2024-03-10_13-41-28-123456.mp4 | door | 2024-03-10 13:41:28.123456
door/2024-03-10_14-41-28-000917.mp4 | door | 2024-03-10 14:41:28.000917

# Eufy
T8410P1234567890_20240310134128.mp4 | T8410P1234567890 | 2024-03-10 13:41:28
T8410P1234567891_20240310144128.mp4 | T8410P1234567891 | 2024-03-10 14:41:28

# Ring
Front Door_20240310_134128_motion_7344123456789012345.mp4 | Front Door | 2024-03-10 13:41:28
Front Door_20240310_144128_ding_7344123456789019999.mp4 | Front Door | 2024-03-10 14:41:28

# an id that begins like an end time
door_20240310_230000_000000a0.mp4 | door | 2024-03-10 23:00
door_20240310_231000_9f3c21d7.mp4 | door | 2024-03-10 23:10

# Blink
24-03/24-03-10/13-41-28_Porch_001.mp4 | Porch | 2024-03-10 13:41:28
24-03/24-03-10/13-45-00_Garage_002.mp4 | Garage | 2024-03-10 13:45
24-03/24-03-11/09-00-00_Porch_003.mp4 | Porch | 2024-03-11 09:00

# Milestone
Lobby 3_15_2024 1_41_28 PM (UTC-05_00).mkv | Lobby | 2024-03-15 13:41:28-05:00
Lobby 4_2_2024 9_00_00 AM (UTC-04_00).mkv | Lobby | 2024-04-02 09:00-04:00

# Reolink by FTP
2024/03/10/Garden_00_20240310134128.mp4 | Garden_00 | 2024-03-10 13:41:28
2024/03/10/Shed_01_20240310134528.mp4 | Shed_01 | 2024-03-10 13:45:28

# Reolink card
Mp4Record/2020-12-22/RecM01_20201222_075939_080140_6D28808_1A468F9.mp4 | Mp4Record | 2020-12-22 07:59:39
Mp4Record/2020-12-22/RecM01_20201222_085939_090140_6D28808_2B468F9.mp4 | Mp4Record | 2020-12-22 08:59:39
Mp4Record/2020-12-22/RecM01_20201222_095939_100140_6732808_DEAD12.mp4 | Mp4Record | 2020-12-22 09:59:39
Mp4Record/2020-12-22/RecM01_20201222_105939_110140_6732808_1234567.mp4 | Mp4Record | 2020-12-22 10:59:39

# Axis
20210712/14/20210712_141048_5E30_ACCC8E012345/20210712_14/20210712_141048_5E30.mkv | site | 2021-07-12 14:10:48
20210712/14/20210712_141048_5E30_ACCC8E012345/20210712_14/20210712_141548_ABCD.mkv | site | 2021-07-12 14:15:48
20210712/15/20210712_151048_1234_ACCC8E012345/20210712_15/20210712_151048_123F.mkv | site | 2021-07-12 15:10:48

# Dahua
NVR_ch1_main_20230131000000_20230131010000.dav | NVR_ch1 | 2023-01-31 00:00
NVR_ch1_extra1_20230131000000_20230131010000.dav | - | -
2025-01-10/001/dav/08/08.00.00-08.59.59[M][0@0][0].dav | 001 | 2025-01-10 08:00
2025-01-10/001/dav/09/09.00.00-09.59.59[R][0@0][0].dav | 001 | 2025-01-10 09:00
2025-01-10/002/dav/09/09.10.00-09.59.59[R][0@0][0].dav | 002 | 2025-01-10 09:10

# Hikvision
192.0.2.64_01_20240905185931898.mp4 | 192.0.2.64_01 | 2024-09-05 18:59:31.898
192.0.2.64_01_20240905185931898_1.mp4 | 192.0.2.64_01 | the same time
192.0.2.64_02_20240905195931898.mp4 | 192.0.2.64_02 | 2024-09-05 19:59:31.898
192.0.2.64_03_20240905205931898.mp4 | 192.0.2.64_03 | 2024-09-05 20:59:31.898
ch01_00000000123000000.mp4 | ch01 | -
ch01_00000000124000000.mp4 | ch01 | -

# phones, drones and screens
VID_20240310_134128.mp4 | VID | 2024-03-10 13:41:28
PXL_20240310_134128123.mp4 | PXL | 2024-03-10 13:41:28.123Z
DJI_20240310134128_0001_D.MP4 | DJI D | 2024-03-10 13:41:28
DJI_20240310135128_0002_D.MP4 | DJI D | 2024-03-10 13:51:28
2024-03-10 13-41-28.mkv | site | 2024-03-10 13:41:28
Screen 2024-03-10 at 1.41.28 PM.mov | Screen | 2024-03-10 13:41:28
门口2024年03月10日13时41分28秒.mp4 | 门口 | 2024-03-10 13:41:28

# months by name
gate 10Mar2024 13.41.28.mp4 | gate | 2024-03-10 13:41:28
hall March 10, 2024 1.41 pm.mp4 | hall | 2024-03-10 13:41
yard_2024-Mar-10_13h41m28s.mp4 | yard | 2024-03-10 13:41:28

# a date and a time apart
2024-03-10_door_13-41-28.mp4 | door | 2024-03-10 13:41:28
13-41-28_2024-03-10_yard.mp4 | yard | 2024-03-10 13:41:28
hall_2024-03-10/134128.mp4 | hall | 2024-03-10 13:41:28
hall_2024-03-11/134128.mp4 | hall | 2024-03-11 13:41:28
2024/03/10/roof/1341.mp4 | roof | 2024-03-10 13:41
2024-03-10/13/till/4128.mp4 | till | 2024-03-10 13:41:28

# weekdays
door_Sun_2024-03-10_13-41-28.mp4 | door | 2024-03-10 13:41:28
door_Mon_2024-03-11_13-41-28.mp4 | door | 2024-03-11 13:41:28
Tuesday/door_20240312_134128.mp4 | door | 2024-03-12 13:41:28
Sun Deck_2024-03-10_13-41-28.mp4 | Sun Deck | 2024-03-10 13:41:28

# lengths after an epoch
1710078095_60.mp4 | site | 2024-03-10 13:41:35Z
1710078155_60.mp4 | site | 2024-03-10 13:42:35Z
1710078215_43.mp4 | site | 2024-03-10 13:43:35Z

# endings that take turns, and endings that are cameras
door_20240310_134100_T.mp4 | door | 2024-03-10 13:41
door_20240310_134200_T.mp4 | door | 2024-03-10 13:42
door_20240310_134300_X.mp4 | door | 2024-03-10 13:43
door_20240310_134400_T.mp4 | door | 2024-03-10 13:44
nvr_20240310_134100_hall.mp4 | nvr hall | 2024-03-10 13:41
nvr_20240310_134200_hall.mp4 | nvr hall | 2024-03-10 13:42
nvr_20240310_134300_yard.mp4 | nvr yard | 2024-03-10 13:43

# a folder for each event
20240309/134100/door.mp4 | door | 2024-03-09 13:41
2024-03-10_13-41-28/door.mp4 | door | 2024-03-10 13:41:28
2024-03-10_13-41-28/yard.mp4 | yard | 2024-03-10 13:41:28
2024-03-10_15-00-00/door.mp4 | door | 2024-03-10 15:00

# the time of an export
export_20240310_134128/door.mp4 | door | an export
export_20240310_134128/yard.mp4 | yard | an export

# day or month
gate_03-04-2024_13-41-28.mp4 | gate | the day or the month
gate_04-05-2024_13-41-28.mp4 | gate | the day or the month
hall_03.04.2024_13.41.28.mp4 | hall | 2024-04-03 13:41:28
hall_13.04.2024_13.41.28.mp4 | hall | 2024-04-13 13:41:28
yard_210320_134128.mp4 | yard | the month or the year

# channels that are only numbers
20240310_134100_101.mp4 | 101 | 2024-03-10 13:41
20240310_134100_201.mp4 | 201 | 2024-03-10 13:41
20240310_134200_101.mp4 | 101 | 2024-03-10 13:42
20240310_134200_201.mp4 | 201 | 2024-03-10 13:42

# numbered folders below a date
2024-03-10/01/01-41-28.mp4 | 01 | 2024-03-10 01:41:28
2024-03-10/02/01-41-28.mp4 | 02 | 2024-03-10 01:41:28

# numbered cameras with a file each
cam1_20240310_134100.mp4 | cam1 | 2024-03-10 13:41
cam2_20240310_134200.mp4 | cam2 | 2024-03-10 13:42
cam3_20240310_134300.mp4 | cam3 | 2024-03-10 13:43
Gate 1 20240310_134100.mp4 | Gate 1 | 2024-03-10 13:41
Gate 2 20240310_134200.mp4 | Gate 2 | 2024-03-10 13:42
Gate 3 20240310_134300.mp4 | Gate 3 | 2024-03-10 13:43

# running numbers before the time
door_0007_20240310_134100.mp4 | door | 2024-03-10 13:41
door_0009_20240310_134200.mp4 | door | 2024-03-10 13:42
yard_0008_20240310_134100.mp4 | yard | 2024-03-10 13:41
clip1_20240310_150000.mp4 | clip | 2024-03-10 15:00
clip2_20240310_151000.mp4 | clip | 2024-03-10 15:10

# running numbers that look like offsets
door_20240310-134100-0099.mp4 | door | 2024-03-10 13:41
door_20240310-134200-0100.mp4 | door | 2024-03-10 13:42

# parts named after one start
rec_20240310_134100_000.mp4 | rec | 2024-03-10 13:41
rec_20240310_134100_001.mp4 | rec | the same time

# a file that is still being written
door_20240310_134100.ts | door | 2024-03-10 13:41
door_20240310_134200_open.ts | door | 2024-03-10 13:42

# running numbers that look like times
a/2024-03-10/0001.mp4 | a | -
a/2024-03-10/0002.mp4 | a | -
b/2024-03-10/IMG_1341.MOV | b | -
c/2024-03-10/GX010123.MP4 | c | -
d/2024-03-10/segment_001234.ts | d | -
d/2024-03-10/segment_001235.ts | d | -
e/clip_20240310_0001.mp4 | e | -

# dates with no times
2024-03-10/door.mp4 | door | -
2024-03-11/door.mp4 | door | -
2024-03-11/yard.mp4 | yard | -
roof_2024-03-10.mp4 | roof | -
roof_2024-03-11.mp4 | roof | -

# ffmpeg segments, GoPro and camcorders
out000.mp4 | out | -
out001.mp4 | out | -
cam1_000.ts | cam1 | -
cam1_001.ts | cam1 | -
cam2_000.ts | cam2 | -
cam2_001.ts | cam2 | -
GH010123.MP4 | GH | -
GH020123.MP4 | GH | -
00000.MTS | site | -
00001.MTS | site | -

# videos that are cameras
cam1.mp4 | cam1 | -
cam2.mp4 | cam2 | -
c001.mp4 | c001 | -
c002.mp4 | c002 | -
View_001.avi | View_001 | -
View_002.avi | View_002 | -
video1.mp4 | video1 | -
video2.mp4 | video2 | -
101.mp4 | 101 | -
102.mp4 | 102 | -
shop.mp4 | shop | -
shop (1).mp4 | shop (1) | -

# subfolders that only sort one camera's files
a/monday/20240311_134100.mp4 | a | 2024-03-11 13:41
a/tuesday/20240312_134100.mp4 | a | 2024-03-12 13:41
b/100GOPRO/GH010123.MP4 | b | -
b/101GOPRO/GH010124.MP4 | b | -
c/first.mp4 | c | -
c/second.mp4 | c | -
"""


def make(folder, names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
    return folder


def found_in(folder=None, cameras=None):
    site = load_site(folder, cameras)[0].model_copy(update={"timezone": ZONE})
    return site, find_recordings(site)


@pytest.mark.parametrize("layout", LAYOUTS.strip().split("\n\n"), ids=lambda layout: layout.partition("\n")[0][2:])
def test_a_layout_gives_its_cameras_and_clocks(tmp_path, layout):
    rows = [line.split(" | ") for line in layout.splitlines()[1:]]
    folder = make(tmp_path / "site", [name for name, *_ in rows])
    site, recordings = found_in(folder)
    found = {each.path.relative_to(folder).as_posix(): each for each in recordings}
    assert {name: each.camera for name, each in found.items()} == {name: key for name, key, _ in rows if key != "-"}
    for name, _, start in (row for row in rows if row[0] in found):
        if start[0].isdigit():
            moment = datetime.fromisoformat(start)
            assert found[name].start, name
            assert found[name].start.astimezone(UTC) == moment.replace(tzinfo=moment.tzinfo or ZONE).astimezone(UTC)
        else:
            assert not found[name].start and start in (found[name].clock_doubt or "-"), name
    assert len(recordings) == len(found)
    assert found_in(cameras=reid_pipeline.init(folder, tmp_path / "cams.yaml"))[1] == recordings

    folder.rename(tmp_path / "moved")
    for camera in site.cameras:
        own = [each for each in recordings if each.camera == camera.id]
        assert [clock.start for clock in clocks_of(camera, [each.path for each in own], ZONE)] == [
            each.start for each in own
        ]


FOLDERS = ["", "{camera}/", "%Y-%m-%d/", "%Y/%m/%d/", "%Y%m%d/%H/", "{camera}/%Y%m%d/", "%Y-%m/%d/{camera}/"]
TIMES = ["%Y%m%d_%H%M%S", "%Y-%m-%dT%H-%M-%S", "%Y.%m.%d %I.%M.%S %p", "%d%b%Y_%H%M%S", "%Y%m%d%H%M%S", "{epoch}"]
NAMES = ["{camera}_{time}", "{time}-{camera}", "{camera} {time}_{count:04}", "{count:05}_{camera}_{time}"]
NAMES += ["{camera}_{time}_{random:08x}", "{camera}_{time}-{end}", "{time}_{count:04}_{camera}"]


@given(
    st.sampled_from(FOLDERS),
    st.sampled_from(NAMES),
    st.sampled_from(TIMES),
    st.sets(st.sampled_from(["door", "Back Yard", "cam1", "cam2", "ch01", "ch02", "Küche"]), min_size=1, max_size=3),
    st.datetimes(datetime(2015, 1, 1), datetime(2025, 1, 1)),
    st.sampled_from([10, 60, 1800, 50_000]),
    st.integers(1, 5),
    st.sampled_from([0, 7]),
    st.randoms(use_true_random=False),
)
def test_made_up_layouts_are_read_back(
    tmp_path_factory, above, name, time, cameras, first, step_s, files, lag_s, random
):
    folder, truth = tmp_path_factory.mktemp("layout"), {}
    for count in range(files * len(cameras)):
        number, index = divmod(count, len(cameras))
        start = first.replace(microsecond=0, tzinfo=UTC) + timedelta(seconds=number * step_s + index * lag_s)
        begins, ends = (
            at.strftime(time).format(epoch=int(at.timestamp())) for at in (start, start + timedelta(0, step_s))
        )
        camera = sorted(cameras)[index]
        fields = {"camera": camera, "time": begins, "end": ends, "count": count, "random": random.getrandbits(32)}
        truth[folder / f"{start.strftime(above)}{name}.mp4".format(**fields)] = camera, start
    make(folder, truth)
    recordings = find_recordings(load_site(folder, None)[0])
    assert {each.path: each.start for each in recordings} == {path: start for path, (_, start) in truth.items()}
    pairs = {(each.camera, truth[each.path][0]) for each in recordings}
    assert len(pairs) == len({key for key, _ in pairs}) == len(cameras)


def test_a_doubtful_date_is_announced_and_a_pattern_settles_it(tmp_path, caplog):
    folder = make(tmp_path / "site", ["gate_03-04-2024_13-41-28.mp4", "yard_03-04-2024_13-41-28.mp4"])
    found_in(folder)
    assert "camera 'gate': no clock for 1 of 1 files: the date in the name may have the day or the month" in caplog.text
    camera = {"id": "a", "source": folder, "channel": "gate", "name_pattern": "%d-%m-%Y_%H-%M-%S"}
    assert [f"{each.start:%B}" for each in find_recordings(Site(cameras=[camera]))] == ["April"]


PIECES = ["2024", "20240310", "03", "13", "134128", "1710078095", "0001", "T", "+01", "-0800", " pm", "Mar", "cam", "F"]
PIECES += ["rec", "event", "sub", "5E30", "é", "٣", "²", "İ", "[M]", " (1)", " CET", *"__--. //"]


@given(st.sets(st.lists(st.sampled_from(PIECES), min_size=1, max_size=9).map("".join), min_size=1, max_size=6))
def test_whatever_files_are_called_each_has_one_camera(tmp_path_factory, names):
    folder = tmp_path_factory.mktemp("any")
    paths = {folder.joinpath(*(part.lstrip(".") for part in f"{name}_0.mp4".split("/"))) for name in names}
    found = [each.path for each in found_in(make(folder, paths))[1]]
    assert len(found) == len(set(found)) and all("sub" in str(path) for path in paths - set(found))
